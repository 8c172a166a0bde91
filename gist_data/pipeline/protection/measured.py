"""Protection with no guarantee. The noise follows from the key and the data, so a build repeats."""

from gist_data.audit.rounding import published
from gist_data.config import Privacy
from gist_data.engine.warehouse import Warehouse
from gist_data.pipeline.protection.base import Protection, Query, SourceCounts
from gist_data.pipeline.store import Summary
from gist_data.project.fits import StoredFit
from gist_data.project.records import Record
from gist_data.storage.files import digest
from gist_data.synthesis.measure.noise import SeededNoise

_LEAST_NOISE = {"items": 1.05, "tastes": 3.0}  # as ρ; docs/privacy.md gives the reasons
_USERS_IN_A_SKETCH = 2_000


class MeasuredProtection(Protection):
    is_guaranteed = False
    most_refits = 600
    replies_file = "replies.db"

    @staticmethod
    def rho_by_part(privacy: Privacy) -> dict[str, float]:
        return _LEAST_NOISE

    def fit(self, query: Query) -> StoredFit:
        rho, settings, log = self.rho[query.part] / query.more_noise**2, digest(query.settings), digest(query.log)
        noise = SeededNoise(rho, self._workspace.key.rng("noise", query.part, settings, log, rho.hex()))
        return StoredFit(part=query.part, settings=settings, log=log, rho=rho, noisy=query.measure(noise).model_dump())

    def published_audits(self, audits: dict[str, Summary]) -> dict[str, Summary]:
        return published(audits, self._workspace.store.summary("profiles")["control"])

    def published_counts(self) -> SourceCounts:
        store = self._workspace.store
        events, profiles = store.summary("events"), store.summary("profiles")
        # Users who opted out might never have been in the log.
        dropped = {reason: count for reason, count in events["dropped"].items() if reason != "excluded_user"}
        totals = {
            "rows_read": events["events_kept"] + sum(dropped.values()),
            "events_kept": events["events_kept"],
            "events_in_window": store.summary("windows")["events"],
            "member_events": profiles["member_events"],
            "users": events["users"],
            "members": profiles["members"],
            "control_users": profiles["control"],
        }
        return SourceCounts(totals, dropped, store.summary("calendar")["is_partly_logged"])

    def weakened_by(self, others: list[Record]) -> list[Record]:
        members = member_sketch(self._workspace.warehouse)
        return [other for other in others if other.shares_users(self._workspace.key.id, members)]


def member_sketch(warehouse: Warehouse) -> list[int]:
    """The lowest keyed numbers outside the control. They are enough to notice that two releases share users."""
    users = f"select user_key from panels where panel = 'member' order by user_key limit {_USERS_IN_A_SKETCH}"
    return [user_key for (user_key,) in warehouse.rows(users)]
