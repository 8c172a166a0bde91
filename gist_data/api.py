"""The Python API. `gist_data` exports these names; everything else may change."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gist_data.config import validated
from gist_data.errors import GistError
from gist_data.evaluation.boards.publish import write_leaderboard
from gist_data.evaluation.data.history import Event
from gist_data.evaluation.run import evaluate_models
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.interests.answers import Interest

__all__ = ["Event", "Interest", "evaluate"]


def evaluate(
    data: str | Path,
    model: str | Callable[[list[Event]], Any],
    *,
    results: str | Path = "results",
    name: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Scores a model or a function on a release or a GISTBench file, and gives its row of the leaderboard.

    A function gets a history's events and returns `Interest`s, or queries in the future task. `name` labels it.
    `settings` are the options of `gist-data evaluate`, with underscores.
    """
    if not (isinstance(model, str) or callable(model)) or inspect.iscoroutinefunction(model) or model == "baseline/all":
        raise GistError("evaluate scores one model a call. Give it one name, or a function that is not async.")
    models = (
        {model: None} if isinstance(model, str) else {name or getattr(model, "__name__", type(model).__name__): model}
    )
    [run] = evaluate_models(Path(data), models, validated(Settings, settings, origin="evaluate"), Path(results))
    return write_leaderboard(Path(results))[run.board_id].row_of(run).document
