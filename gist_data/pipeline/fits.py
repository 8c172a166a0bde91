"""Finds or measures the two parts of a build's noisy fit: the items' counts, and then the members' tastes."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.pipeline.build import Build
from gist_data.pipeline.ledger import StoredFit
from gist_data.storage.files import digest
from gist_data.synthesis.guarantee.accounting import ITEMS_SHARE, epsilon_of, rho_of
from gist_data.synthesis.guarantee.noise import Noise

_SHARES = {"items": ITEMS_SHARE, "tastes": 1 - ITEMS_SHARE}
_ABOUT_USERS = {"items": ("log_files", "excluded_users"), "tastes": ("log_files", "excluded_users", "user_files")}
_STILL_TO_SPEND = {"items": 1.0, "tastes": 1 - ITEMS_SHARE}  # counts are of no use without tastes


def fit_file(part: str) -> str:
    return f"fit_{part}.json"


def obtain_fit(build: Build, part: str, settings: Any, measure: Callable[[Noise], BaseModel]) -> StoredFit:
    """From the version's record, or from a fit to the same log and settings, or else measured and charged."""
    privacy = build.config.privacy
    own_settings = digest(
        build.project.relative(json.dumps(settings, default=str, ensure_ascii=False)),
        privacy.epsilon,
        privacy.delta,
        build.key.id,
    )
    log = digest([[file.sha256 for file in build.inputs.hashed(name)] for name in _ABOUT_USERS[part]])
    ledger = build.ledger
    fit = _recorded(build, part, own_settings, log) if build.record else ledger.find(part, own_settings, log)
    if fit is None:
        _require_free_version(build)
        rho = rho_of(privacy.epsilon, privacy.delta)
        _require_budget(build, _STILL_TO_SPEND[part] * rho)
        noise = Noise(_SHARES[part] * rho)
        noisy = measure(noise).model_dump()
        fit = StoredFit(part=part, settings=own_settings, log=log, rho=noise.rho, noisy=noisy)
        ledger.charge(fit)
        say(f"  The project's fits have now spent ε = {epsilon_of(sum(ledger.charges.values()), privacy.delta):.2f}")
    build.fits[part] = fit
    return fit


def _recorded(build: Build, part: str, settings: str, log: str) -> StoredFit:
    version = str(build.request.version)
    path = build.project.records / version / fit_file(part)
    if not path.exists() or (fit := StoredFit.read(path)).settings != settings:
        raise GistError(
            f"Version {version} was already published from another catalogue, key or config, and is never changed. "
            "Restore them to regenerate that release, or choose a new --version."
        )
    if fit.log != log and part == "tastes":
        warn(
            f"The log, its exclusions or its segments have changed since version {version} was published. It keeps "
            "its stored fit, so it does not honour a new opt-out. For that, build a new --version."
        )
    return fit


def _require_free_version(build: Build) -> None:
    """New noise could never give the release that is there already."""
    if (version := build.request.version) and (build.project.release_folder(version) / "manifest.json").exists():
        raise GistError(
            f"Version {version} is already published, from another fit, and nothing was spent now. Restore its record "
            f"in {build.project.records}, or choose a new --version."
        )


def _require_budget(build: Build, rho: float) -> None:
    privacy, spent = build.config.privacy, sum(build.ledger.charges.values())
    total = epsilon_of(spent + rho, privacy.delta)
    if privacy.budget and total > privacy.budget + 1e-6:
        raise GistError(
            f"This fit would bring the project's total to ε = {total:.2f}, past privacy.budget = {privacy.budget:g}. "
            f"Its fits have spent {epsilon_of(spent, privacy.delta):.2f}, and nothing more was spent now. Lower "
            "privacy.epsilon, or raise the budget. A new version from an unchanged log and labels costs nothing."
        )
