"""All that differs with and without `privacy.epsilon` is in the two kinds of `Protection`."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gist_data.config import Privacy
from gist_data.pipeline.store import Summary
from gist_data.pipeline.workspace import Workspace
from gist_data.project.fits import StoredFit
from gist_data.project.ledger import Spending
from gist_data.project.records import Record
from gist_data.storage.files import digest, file_digest
from gist_data.synthesis.measure.noise import Noise


@dataclass(frozen=True)
class Query:
    """How one part of a fit is measured."""

    part: str
    settings: Any  # all that it depends on besides users
    log: Any  # stands for all that it takes from users
    measure: Callable[[Noise], BaseModel]
    more_noise: float = 1


@dataclass(frozen=True)
class SourceCounts:
    """What a manifest says of the log, before rounding."""

    totals: dict[str, int | None]
    dropped: dict[str, int]  # rows, by reason
    is_partly_logged: bool | None


class Protection(ABC):
    """`fit` is for the stages. The other methods are for publishing, and need every stage to be up to date."""

    is_guaranteed: bool  # if not, the privacy audit must pass, and the noise is raised until it does
    most_refits: int
    replies_file: str

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.rho = self.rho_by_part(workspace.config.privacy)

    @property
    def fingerprint(self) -> str:
        """A fit is made again when its kind of noise or its amount changes."""
        return digest(self.rho, file_digest(Path(inspect.getfile(type(self)))))

    @staticmethod
    @abstractmethod
    def rho_by_part(privacy: Privacy) -> dict[str, float]:
        """What each part of a fit may spend."""

    @abstractmethod
    def fit(self, query: Query) -> StoredFit: ...

    @abstractmethod
    def published_audits(self, audits: dict[str, Summary]) -> dict[str, Summary]:
        """As much of the audits as a release may show."""

    @abstractmethod
    def published_counts(self) -> SourceCounts: ...

    @abstractmethod
    def weakened_by(self, others: list[Record]) -> list[Record]:
        """Those of the project's other releases that this one's card must name."""

    def spending(self) -> Spending:
        return Spending()

    def less_noise(self) -> list[tuple[str, float]]:
        """The changes of the config that would lower the noise, each in words and with its factor on ρ."""
        return []

    def manifest_fields(self) -> dict[str, Any]:
        return {}
