"""Protection under `privacy.epsilon`: fresh noise that is stored and charged, and a release that shows nothing else."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gist_data.config import Privacy
from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.pipeline.fits import PARTS, StoredFit, fit_file
from gist_data.pipeline.ledger import Ledger, Spending
from gist_data.pipeline.per_user import require_per_user
from gist_data.pipeline.protection import MeasuredProtection, Protection, Query
from gist_data.pipeline.public_inputs import require_public_catalogue, require_public_taxonomy
from gist_data.pipeline.records import Record, require_same_generator
from gist_data.storage.files import digest
from gist_data.synthesis.measure.accounting import rho_of
from gist_data.synthesis.measure.noise import FreshNoise
from gist_data.synthesis.model import MODEL_VERSION, NoisyTastes

if TYPE_CHECKING:
    from gist_data.pipeline.build import Build

_ITEMS_SHARE = 0.35  # of a fit's ρ. The tastes get the rest.
_IN_THE_RECORD = "Comparing with real users would tell of them, so that audit stays in the publisher's private record."


class Guarantee(Protection):
    is_guaranteed = True  # the audits only warn, since a refusal would tell of real users too
    most_refits = 20
    replies_file = "replies.guaranteed.db"  # other replies are to batches of items that no charged noise chose

    def __init__(self, build: "Build") -> None:
        super().__init__(build)
        config, self._privacy = build.config, build.config.privacy
        if config.events.time and config.window.align == "calendar" and not config.window.start:
            raise GistError(
                "privacy.epsilon needs the window's first day, since one chosen from the log would tell of its users. "
                "Set window.start, or give --window-start."
            )
        if build.kept_record and not build.kept_record.has_guarantee:
            raise GistError(
                f"taxonomy.keep names {build.kept_version}, whose categories were made with no guarantee. "
                "They cannot go into a release under privacy.epsilon. Remove taxonomy.keep for this build."
            )
        require_per_user(config)

    @staticmethod
    def rho_by_part(privacy: Privacy) -> dict[str, float]:
        whole = rho_of(privacy.epsilon, privacy.delta)
        return {"items": _ITEMS_SHARE * whole, "tastes": (1 - _ITEMS_SHARE) * whole}

    @functools.cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._build.project)

    def fit(self, query: Query) -> StoredFit:
        """From the version's record, or from a fit to the same rows and settings, or else measured and charged."""
        build, ledger = self._build, self._ledger
        if query.part == "items":
            require_public_catalogue(build.inputs)
            require_public_taxonomy(build.project, ledger.spending)
        settings, log = self._digests(query)
        if build.record:
            return self._recorded(build.record, query.part, settings, log)
        with ledger.locked():
            if fit := ledger.find(query.part, settings, log):
                return fit
            self._require_free_version()
            # Counts are of no use without tastes.
            self._require_budget(sum(self.rho[part] for part in PARTS[PARTS.index(query.part) :]))
            noise = FreshNoise(self.rho[query.part])
            noisy = query.measure(noise).model_dump()
            fit = StoredFit(part=query.part, settings=settings, log=log, rho=noise.rho, noisy=noisy)
            ledger.charge(fit, self._privacy.delta)
        say(f"  Fits have now spent ε = {ledger.spending.epsilon():.2f}, of a budget of {self._privacy.most_epsilon:g}")
        return fit

    def spending(self) -> Spending:
        """As it stood when the release was first published."""
        record = self._build.record
        return Spending(charges=record.charges, delta=record.total_delta) if record else self._ledger.spending

    def manifest_fields(self) -> dict[str, Any]:
        return {"privacy": {"epsilon": self._privacy.epsilon, "delta": self._privacy.delta}}

    def weakened_by(self, others: list[Record]) -> list[Record]:
        """The ledger covers the rest, and who is shared must not show."""
        return [other for other in others if not other.has_guarantee]

    def keep_in_record(self, folder: Path, write_audits: Callable[[], None]) -> None:
        for part in PARTS:
            StoredFit.of(self._build.warehouse, part).write(folder / fit_file(part))
        write_audits()

    def published_audits(self, audits: dict[str, Any]) -> dict[str, Any]:
        config, privacy, spending = self._build.config, self._privacy, self.spending()
        reason = f"Each user has differential privacy, at ε = {privacy.epsilon:g} and δ = {privacy.delta:g}."
        if self._build.kept_version:
            reason = (
                "Each user has differential privacy. The categories come from an earlier fit, so go by the total ε."
            )
        sources = {"events": config.events, "users": config.users}
        return {
            "privacy": {
                "verdict": "pass",
                "reason": reason,
                "attack_auc": None,
                "merged_auc": None,
                "attacks": [],
                "epsilon": privacy.epsilon,
                "delta": privacy.delta,
                "total_epsilon": round(spending.epsilon(), 2),
                "total_delta": spending.delta,
                "charges": spending.charges,
                "vouched_for": [name for name, source in sources.items() if source and source.query_is_per_user],
            },
            "fidelity": {
                "verdict": "not_measured",
                "reason": _IN_THE_RECORD,
                "measures": {},
                "charts": [],
                "against_the_fit": self._against_the_fit(),
            },
            "validity": {"verdict": "not_measured", "reason": _IN_THE_RECORD, "rank_agreement": None, "profilers": []},
        }

    def published_counts(self) -> tuple[dict[str, int | None], dict[str, int]]:
        """None for what the fit does not measure. The control is estimated from its share."""
        tastes, control = self._tastes(), self._build.config.panels.control
        counts = {
            "member_events": tastes.members * sum(window.traits["events"].mean for window in tastes.windows),
            "users": StoredFit.of(self._build.warehouse, "items").noisy["users"] / (1 - control),
            "members": tastes.members,
            "control_users": tastes.members * control / (1 - control),
        }
        unmeasured = dict.fromkeys(("rows_read", "events_kept", "events_in_window"))
        return unmeasured | {name: round(count) for name, count in counts.items()}, {}

    def _digests(self, query: Query) -> tuple[str, str]:
        """A fit that outlived a change to the control or an opt-out would show that this user had no part in it."""
        build, config = self._build, self._build.config
        reading = config.events.model_dump(exclude={"path", "exclude_users", "max_bad_share"}, exclude_defaults=True)
        settings = json.dumps([query.settings, reading, config.signals.model_dump()], default=str, ensure_ascii=False)
        others = (
            build.facts("panels")["digests"]["control"],
            [own.sha256 for own in build.inputs.hashed("excluded_users")],
        )
        segments = query.part == "tastes" and build.warehouse.digest("from user_segments")
        return (
            digest(
                build.project.relative(settings),
                MODEL_VERSION,
                self._privacy.epsilon,
                self._privacy.delta,
                build.key.id,
            ),
            digest(query.log, others, segments),
        )

    def _recorded(self, record: Record, part: str, settings: str, log: str) -> StoredFit:
        require_same_generator(record)
        path = self._build.project.records / record.version / fit_file(part)
        if not path.exists() or (fit := StoredFit.read(path)).settings != settings:
            raise GistError(
                f"Version {record.version} was already published from another catalogue, key or config, and is never "
                "changed. Restore them to regenerate that release, or choose a new --version."
            )
        if fit.log != log and part == "tastes":
            warn(
                f"The log, its exclusions or its segments have changed since version {record.version} was published. "
                "It keeps its stored fit, so it does not honour a new opt-out. For that, build a new --version."
            )
        return fit

    def _require_free_version(self) -> None:
        """New noise could never give the release that is there already."""
        project, version = self._build.project, self._build.request.version
        if version and (project.release_folder(version) / "manifest.json").exists():
            raise GistError(
                f"Version {version} is already published, from another fit, and nothing was spent now. Restore its "
                f"record in {project.records}, or choose a new --version."
            )

    def _require_budget(self, rho: float) -> None:
        privacy = self._privacy
        spent = self._ledger.spending.plus(Spending(delta=privacy.delta))
        if spent.epsilon(rho) > privacy.most_epsilon + 1e-6:
            raise GistError(
                f"This fit would bring the total to ε = {spent.epsilon(rho):.2f} at δ = {spent.delta:g}, past "
                f"privacy.budget = {privacy.most_epsilon:g}{'' if privacy.budget else ', four times privacy.epsilon'}. "
                f"Fits have spent {spent.epsilon():.2f}, and nothing more was spent now. Raise the budget only if you "
                "accept a weaker guarantee. A new version from an unchanged log and labels costs nothing."
            )

    def _tastes(self) -> NoisyTastes:
        self._build.ensure("cohorts")
        return NoisyTastes.model_validate(StoredFit.of(self._build.warehouse, "tastes").noisy)

    def _against_the_fit(self) -> dict[str, Any]:
        """Whether the draw keeps to the fit, in the first window."""
        build, tastes = self._build, self._tastes()
        window, histories = tastes.windows[0], build.facts("history_events")["histories"]
        counts = build.warehouse.frame(
            "select history_id, category_id, count(*) as events from history_events join pool_items using (item_key) "
            "where period = 0 group by all order by all"
        )
        shares = counts["events"] / counts.groupby("history_id")["events"].transform("sum") / histories
        drawn = shares.groupby(counts["category_id"]).sum().reindex(tastes.category_ids, fill_value=0)
        return {
            "category_mix_distance": round(float(np.abs(drawn - np.sum(window.category_shares, axis=0)).sum() / 2), 3),
            "interests_in_the_fit": round(window.traits["likes"].mean, 2),
            "interests_in_histories": round(build.facts("oracle")["interests"] / histories, 2),
        }


def protection_kind(privacy: Privacy) -> type[Protection]:
    return Guarantee if privacy.epsilon else MeasuredProtection
