"""Protection under `privacy.epsilon`: fresh noise that is stored and charged, and a release that shows nothing else."""

import functools
import json
from typing import Any

from gist_data.config import Privacy
from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.pipeline.protection.base import Protection, Query, SourceCounts
from gist_data.pipeline.protection.guarantee_figures import audits_from_the_fit, counts_from_the_fit
from gist_data.pipeline.protection.per_user import require_per_user
from gist_data.pipeline.protection.public_inputs import require_public_catalogue, require_public_taxonomy
from gist_data.pipeline.store import Summary
from gist_data.pipeline.workspace import Workspace
from gist_data.project.fits import PARTS, StoredFit, fit_file
from gist_data.project.ledger import Ledger, Spending
from gist_data.project.records import Record, require_same_generator
from gist_data.storage.files import digest
from gist_data.synthesis.measure.accounting import rho_of
from gist_data.synthesis.measure.noise import FreshNoise
from gist_data.synthesis.model import MODEL_VERSION

_ITEMS_SHARE = 0.35  # of a fit's ρ. The tastes get the rest.
_WEAKEST_ADVISED = 8


class Guarantee(Protection):
    is_guaranteed = True  # the audits only warn, since a refusal would tell of real users too
    most_refits = 20
    replies_file = "replies.guaranteed.db"  # other replies are to batches of items that no charged noise chose

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        config, self._privacy = workspace.config, workspace.config.privacy
        if config.events.time and config.window.align == "calendar" and not config.window.start:
            raise GistError(
                "privacy.epsilon needs the window's first day, since one chosen from the log would tell of its users. "
                "Set window.start, or give --window-start."
            )
        if workspace.kept_record and not workspace.kept_record.has_guarantee:
            raise GistError(
                f"taxonomy.keep names {workspace.kept_version}, whose categories were made with no guarantee. "
                "They cannot go into a release under privacy.epsilon. Remove taxonomy.keep for this build."
            )
        require_per_user(config)

    @staticmethod
    def rho_by_part(privacy: Privacy) -> dict[str, float]:
        whole = rho_of(privacy.epsilon, privacy.delta)
        return {"items": _ITEMS_SHARE * whole, "tastes": (1 - _ITEMS_SHARE) * whole}

    @functools.cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._workspace.project)

    def fit(self, query: Query) -> StoredFit:
        """From the version's record, or from a fit to the same rows and settings, or else measured and charged."""
        workspace, ledger = self._workspace, self._ledger
        if query.part == "items":
            require_public_catalogue(workspace.raw_inputs)
            require_public_taxonomy(workspace.project, ledger.spending)
        settings, log = self._settings_digest(query), self._log_digest(query)
        if workspace.record:
            return self._recorded_fit(workspace.record, query.part, settings, log)
        with ledger.locked():
            if fit := ledger.find(query.part, settings, log):
                return fit
            self._require_free_version()
            parts_left = PARTS[PARTS.index(query.part) :]  # the items' counts are of no use without the tastes
            self._require_budget(sum(self.rho[part] for part in parts_left))
            noise = FreshNoise(self.rho[query.part])
            noisy = query.measure(noise).model_dump()
            fit = StoredFit(part=query.part, settings=settings, log=log, rho=noise.rho, noisy=noisy)
            ledger.charge(fit, self._privacy.delta)
        say(f"  Fits have now spent ε = {ledger.spending.epsilon():.2f}, of a budget of {self._privacy.most_epsilon:g}")
        return fit

    def spending(self) -> Spending:
        """As it stood when the release was first published."""
        record = self._workspace.record
        return Spending(charges=record.charges, delta=record.total_delta) if record else self._ledger.spending

    def less_noise(self) -> list[tuple[str, float]]:
        epsilon, delta = self._privacy.epsilon or 0, self._privacy.delta
        return [
            (
                f"If you accept a weaker guarantee, set privacy.epsilon = {weaker:g}",
                rho_of(weaker, delta) / rho_of(epsilon, delta),
            )
            for weaker in (2 * epsilon, 4 * epsilon)
            if weaker <= _WEAKEST_ADVISED
        ]

    def manifest_fields(self) -> dict[str, Any]:
        return {"privacy": {"epsilon": self._privacy.epsilon, "delta": self._privacy.delta}}

    def weakened_by(self, others: list[Record]) -> list[Record]:
        """The ledger covers releases with a guarantee. Which others share users must not show, so all are named."""
        return [other for other in others if not other.has_guarantee]

    def published_audits(self, audits: dict[str, Summary]) -> dict[str, Summary]:
        return audits_from_the_fit(self._workspace, self.spending())

    def published_counts(self) -> SourceCounts:
        return counts_from_the_fit(self._workspace)

    def _settings_digest(self, query: Query) -> str:
        workspace, config = self._workspace, self._workspace.config
        reading = config.events.model_dump(exclude={"path", "exclude_users", "max_bad_share"}, exclude_defaults=True)
        settings = json.dumps([query.settings, reading, config.signals.model_dump()], default=str, ensure_ascii=False)
        privacy = self._privacy
        return digest(
            workspace.project.relative(settings), MODEL_VERSION, privacy.epsilon, privacy.delta, workspace.key.id
        )

    def _log_digest(self, query: Query) -> str:
        """It covers the control and the opt-outs too. A fit that outlived a change to one would show who had no say."""
        workspace = self._workspace
        control = workspace.store.summary("windows")["digests"]["control"]
        opt_outs = [file.sha256 for file in workspace.raw_inputs.hashed("excluded_users")]
        segments = workspace.warehouse.digest("from user_segments") if query.part == "tastes" else None
        return digest(query.log, control, opt_outs, segments)

    def _recorded_fit(self, record: Record, part: str, settings: str, log: str) -> StoredFit:
        require_same_generator(record)
        path = self._workspace.project.record_folder(record.version) / fit_file(part)
        fit = StoredFit.read(path) if path.exists() else None
        if fit is None or fit.settings != settings:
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
        project, version = self._workspace.project, self._workspace.request.version
        if version and (project.release_folder(version) / "manifest.json").exists():
            raise GistError(
                f"Version {version} is already published, from another fit, and nothing was spent now. Restore its "
                f"record in {project.records}, or choose a new --version."
            )

    def _require_budget(self, rho: float) -> None:
        privacy = self._privacy
        spent = self._ledger.spending.plus(Spending(delta=privacy.delta))
        if spent.epsilon(rho) > privacy.most_epsilon + 1e-6:
            by_default = "" if privacy.budget else ", four times privacy.epsilon"
            raise GistError(
                f"This fit would bring the total to ε = {spent.epsilon(rho):.2f} at δ = {spent.delta:g}, past "
                f"privacy.budget = {privacy.most_epsilon:g}{by_default}. "
                f"Fits have spent {spent.epsilon():.2f}, and nothing more was spent now. Raise the budget only if you "
                "accept a weaker guarantee. A new version from an unchanged log and labels costs nothing."
            )
