"""Scores the baselines and the config's `[[models]]` on one of the project's releases. No real history is read."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gist_data.config import StandingModel, validated
from gist_data.errors import GistError
from gist_data.evaluation.boards.loading import rows_by_board
from gist_data.evaluation.profilers.servers import JUDGE_KEY_VARIABLE
from gist_data.evaluation.results import Run
from gist_data.evaluation.runner import evaluate_models
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.stored.folder import counting_as_attempt
from gist_data.evaluation.tasks import task_named
from gist_data.project.folders import Project
from gist_data.project.versions import chosen_version

UNUSABLE = (
    "Histories were left unscored, or most answers could not be read. Mend what its warning names, and run again."
)
# A baseline shares these with the model that it stands beside.
_WHAT_IS_MEASURED = {"task", "split", "n", "protocol", "thresholds", "oracle", "taxonomy", "embedding_model", "k"}
_WHAT_A_JUDGE_INHERITS = {"base_url", "api_key_env", "headers", "concurrency", "timeout", "prices", "budget"}


def score_baselines(project: Project, version: str) -> list[Run]:
    settings = Settings()
    baselines = dict.fromkeys(task_named(settings.task).baselines)
    return evaluate_models(_release_of(project, version), baselines, settings, project.results_folder(version))


def score_model(project: Project, version: str, model: StandingModel) -> Run:
    """Where the model's options give it a board of its own, the baselines are scored on that too."""
    release, results = _release_of(project, version), project.results_folder(version)
    with counting_as_attempt(results, model.name):
        settings = settings_of(project, model)
    with _beside_the_config(project):
        [run] = evaluate_models(release, {str(model.model or model.function): model.function}, settings, results)
        if run.is_complete and (missing := _missing_baselines(run, settings, results)):
            evaluate_models(release, dict.fromkeys(missing), _for_baselines(settings), results)
    return run


def settings_of(project: Project, model: StandingModel) -> Settings:
    """Each model has settings of its own, so that no key or header of one can reach another's server."""
    options = {**model.options, "name": model.name, "function": model.function}
    if "price" in options:
        options["prices"] = {"*": _rates(options.pop("price"))}
    with _beside_the_config(project):
        settings = validated(Settings, options, origin=f"{project.config_path}, the model '{model.name}'")
    task_named(settings.task)
    if settings.judge_base_url and not settings.judge_api_key_env and os.environ.get(JUDGE_KEY_VARIABLE):
        raise GistError(
            f"{JUDGE_KEY_VARIABLE} is set, and may be another server's key than that of the judge of '{model.name}'. "
            "Name its key's variable with judge_api_key_env, or unset that one."
        )
    return settings


def _rates(price: Any) -> Any:
    return price.split(",") if isinstance(price, str) else price


def _release_of(project: Project, version: str) -> Path:
    folder = project.release_folder(chosen_version(project, version))
    if not folder.is_dir():
        raise GistError(f"There is no {folder}. Restore it with `gist-data build --version {version}`.")
    return folder


def _missing_baselines(run: Run, settings: Settings, results: Path) -> Sequence[str]:
    """A judge that is paid for reads only the first baseline, which is the strongest."""
    baselines = task_named(settings.task).baselines[: 1 if settings.judge_model else None]
    scored = {row.run.model for row in rows_by_board(results)[run.board_id] if not row.unscored}
    return [name for name in baselines if name not in scored]


def _for_baselines(settings: Settings) -> Settings:
    shared = _WHAT_IS_MEASURED | {name for name in Settings.model_fields if name.startswith("judge")}
    if settings.judge_model:
        shared |= _WHAT_A_JUDGE_INHERITS
    return settings.with_defaults_for(Settings.model_fields.keys() - shared)


@contextlib.contextmanager
def _beside_the_config(project: Project) -> Iterator[None]:
    """Files and modules are found from the config's folder, wherever a command or a schedule was started.

    A module that is not there is still found in the working folder.
    """
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    with contextlib.chdir(project.config_path.parent):
        yield
