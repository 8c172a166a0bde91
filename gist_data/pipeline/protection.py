"""How a build protects users. All that differs with and without `privacy.epsilon` is in the two kinds of this class."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from gist_data.audit.rounding import published
from gist_data.config import Privacy
from gist_data.pipeline.fits import StoredFit
from gist_data.pipeline.ledger import Spending
from gist_data.pipeline.records import Record
from gist_data.storage.files import digest
from gist_data.synthesis.measure.noise import Noise, SeededNoise

if TYPE_CHECKING:
    from gist_data.pipeline.build import Build

_LEAST_NOISE = {"items": 1.05, "tastes": 3.0}  # as ρ; docs/privacy.md gives the reasons
_MEMBER_SKETCH = 2_000


@dataclass(frozen=True)
class Query:
    """One part of a fit. `settings` is all that it depends on besides users, and `log` all that it takes from them."""

    part: str
    settings: Any
    log: Any
    measure: Callable[[Noise], BaseModel]
    more_noise: float = 1


class Protection(ABC):
    is_guaranteed: bool  # if not, the privacy audit must pass, and the noise is raised until it does
    most_refits: int
    replies_file: str

    def __init__(self, build: "Build") -> None:
        self._build = build
        self.rho = self.rho_by_part(build.config.privacy)

    @staticmethod
    @abstractmethod
    def rho_by_part(privacy: Privacy) -> dict[str, float]:
        """What each part of a fit may spend."""

    @abstractmethod
    def fit(self, query: Query) -> StoredFit: ...

    @abstractmethod
    def published_audits(self, audits: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def published_counts(self) -> tuple[dict[str, int | None], dict[str, int]]:
        """Totals of the log, still to be rounded, and its dropped rows by reason."""

    @abstractmethod
    def weakened_by(self, others: list[Record]) -> list[Record]:
        """Those of the project's other releases that this one's card must name."""

    def spending(self) -> Spending:
        return Spending()

    def manifest_fields(self) -> dict[str, Any]:
        return {}

    def keep_in_record(self, folder: Path, write_audits: Callable[[], None]) -> None:  # noqa: B027
        """What a rebuild or the publisher needs, and the release does not hold."""


class MeasuredProtection(Protection):
    """The noise follows from the key and the data, so a build repeats."""

    is_guaranteed = False
    most_refits = 600
    replies_file = "replies.db"

    @staticmethod
    def rho_by_part(privacy: Privacy) -> dict[str, float]:
        return _LEAST_NOISE

    def fit(self, query: Query) -> StoredFit:
        rho, settings, log = self.rho[query.part] / query.more_noise**2, digest(query.settings), digest(query.log)
        noise = SeededNoise(rho, self._build.key.rng("noise", query.part, settings, log, rho.hex()))
        return StoredFit(part=query.part, settings=settings, log=log, rho=rho, noisy=query.measure(noise).model_dump())

    def published_audits(self, audits: dict[str, Any]) -> dict[str, Any]:
        return published(audits, self._build.facts("profiles")["control"])

    def published_counts(self) -> tuple[dict[str, int | None], dict[str, int]]:
        build = self._build
        events, profiles = build.facts("events"), build.facts("profiles")
        # Users who opted out might never have been in the log.
        dropped = {reason: count for reason, count in events["dropped"].items() if reason != "excluded_user"}
        totals = {
            "rows_read": events["events_kept"] + sum(dropped.values()),
            "events_kept": events["events_kept"],
            "events_in_window": build.facts("windows")["events"],
            "member_events": profiles["member_events"],
            "users": events["users"],
            "members": profiles["members"],
            "control_users": profiles["control"],
        }
        return totals, dropped

    def weakened_by(self, others: list[Record]) -> list[Record]:
        members = member_sketch(self._build)
        return [other for other in others if other.shares_users(self._build.key.id, members)]


def member_sketch(build: "Build") -> list[int]:
    users = f"select user_key from panels where panel = 'member' order by user_key limit {_MEMBER_SKETCH}"
    return [key for (key,) in build.warehouse.rows(users)]
