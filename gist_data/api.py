"""The Python API. `gist_data` exports these names; everything else may change."""

import datetime
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gist_data.config import validated
from gist_data.errors import GistError
from gist_data.evaluation.boards.compare import compare_runs
from gist_data.evaluation.boards.publish import write_leaderboard
from gist_data.evaluation.data.history import Event
from gist_data.evaluation.run import evaluate_models
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.store import counting_as_attempt
from gist_data.evaluation.task import Profiler
from gist_data.evaluation.tasks.interests.answers import Interest

__all__ = ["Event", "Interest", "build", "compare", "evaluate"]


def build(
    config: str | Path,
    version: str,
    *,
    window_start: datetime.date | str | None = None,
    send_real_histories: bool = False,
    fresh: bool = False,
) -> Path:
    """Builds, checks, audits and publishes a release, as `gist-data build` does, and gives its folder."""
    from gist_data.building import run_build  # slow to import
    from gist_data.project.folders import Project
    from gist_data.project.request import Request

    try:
        start = datetime.date.fromisoformat(str(window_start).partition(" ")[0]) if window_start else None
    except ValueError:
        raise GistError(f"window_start is a date, such as 2026-11-01, and not '{window_start}'.") from None
    project = Project.open(Path(config))
    run_build(project, Request(version, start, send_real_histories), fresh=fresh)
    return project.release_folder(version)


def evaluate(
    data: str | Path,
    model: str | Callable[[list[Event]], Any] | None = None,
    *,
    results: str | Path = "results",
    name: str | None = None,
    predictions: str | Path | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Scores a model, a function or a file of predictions on a release or a GISTBench file, and gives its row.

    A function gets a history's events and returns `Interest`s, or queries in the future task. `name` labels the run.
    `settings` are the options of `gist-data evaluate`, with underscores.
    """
    models: dict[str, Profiler]
    if predictions is not None:
        if callable(model) or not isinstance(predictions, str | Path):
            raise GistError("predictions is the path of a JSON Lines file, and takes the place of a function.")
        models = {model or name or Path(predictions).stem: Path(predictions)}
    elif isinstance(model, str) and model != "baseline/all":
        models = {model: None}
    elif callable(model) and not inspect.iscoroutinefunction(model):
        models = {name or getattr(model, "__name__", type(model).__name__): model}
    else:
        raise GistError("evaluate scores one model a call. Give it one name, or a function that is not async.")
    label = {"name": name} if isinstance(model, str) else {}  # otherwise it is the model's name already
    with counting_as_attempt(Path(results), name):
        checked = validated(Settings, settings | label, origin="evaluate")
    [run] = evaluate_models(Path(data), models, checked, Path(results))
    return write_leaderboard(Path(results))[run.board_id].row_of(run).document


def compare(results: str | Path, base: str | Path, new: str | Path, margin: float = 0) -> dict[str, Any]:
    """What `gist-data compare --json` prints. `base` and `new` are runs' labels or files."""
    return compare_runs(Path(results), str(base), str(new), margin)
