"""Evaluates models and compares their runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gist_data.config import validated
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.boards.compare import compare_runs
from gist_data.evaluation.boards.leaderboard import Board
from gist_data.evaluation.boards.publish import write_leaderboard
from gist_data.evaluation.boards.rows import Row
from gist_data.evaluation.data.history import Event
from gist_data.evaluation.profilers.baseline import BASELINE_PREFIX
from gist_data.evaluation.profilers.choice import Source
from gist_data.evaluation.profilers.users_code import name_of
from gist_data.evaluation.runner import evaluate_models
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.stored.folder import counting_as_attempt
from gist_data.evaluation.stored.runs import write_run
from gist_data.evaluation.tasks import ALL_BASELINES, with_all_baselines


@dataclass(frozen=True)
class Scored:
    """The board that new runs went to, and their rows in the order of the models."""

    board: Board
    rows: list[Row]
    is_usable: bool  # every run is complete and mostly readable


def evaluate(
    data: str | Path,
    model: str | Callable[[list[Event]], Any] | None = None,
    *,
    results: str | Path = "results",
    name: str | None = None,
    out: str | Path | None = None,
    predictions: str | Path | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Scores a model, a function or a file of predictions on a release or a GISTBench file, and gives its row.

    A function gets a history's events and returns `Interest`s, or queries in the future task. It may be async.
    `name` labels the run, and `out` is a file that it is also written to, as a baseline for `compare`.
    `settings` are the options of `gist-data evaluate`, with underscores. Under protocol="judged", `judge` may also be a
    function(names, texts) that gives, for each name, the positions of the texts that are about it.
    """
    models = _one_model(model, name, predictions, settings.get("function"))
    if isinstance(model, str) or settings.get("function"):  # otherwise `name` has become the model's name
        settings["name"] = name
    with counting_as_attempt(Path(results), name):
        checked = validated(Settings, settings, origin="evaluate")
    [row] = score_models(Path(data), models, checked, Path(results), out=Path(out) if out else None).rows
    return row.document


def compare(
    results: str | Path,
    base: str | Path,
    new: str | Path,
    margin: float = 0,
    *,
    gates: Mapping[str, float] | None = None,
) -> dict[str, Any]:
    """Returns what `gist-data compare --json` prints. `base` and `new` are runs' labels or files.

    `gates` has the rise that is allowed in other rates, as in {"sensitive": 0.01}.
    """
    if not isinstance(gates, Mapping | None):
        raise GistError('gates is a dict of the rises that are allowed, such as {"sensitive": 0.01}.')
    return compare_runs(Path(results), str(base), str(new), margin, gates)


def named_models(names: list[str], settings: Settings, predictions: Path | None) -> dict[str, Source]:
    """Returns the models that a command names. With `predictions`, the one that is no baseline labels that file."""
    models: dict[str, Source] = dict.fromkeys(with_all_baselines(names, settings.task))
    if predictions:
        labels = [name for name in models if not name.startswith(BASELINE_PREFIX)]
        if len(labels) != 1:
            raise GistError("--predictions needs one --model as its label, and the label may not start with baseline/.")
        models[labels[0]] = predictions
    if settings.function:
        models = {settings.function: settings.function} | {
            name: models[name] for name in models if name != settings.function
        }
    if not models:
        raise GistError("Say what to score: --model NAME, --model baseline/all or --function package.module:name.")
    return models


def score_models(
    data: Path, models: Mapping[str, Source], settings: Settings, results: Path, *, out: Path | None = None
) -> Scored:
    """Runs the models and writes the leaderboard. With `out`, the first run is also written there as a baseline."""
    runs = evaluate_models(data, models, settings, results)
    board = write_leaderboard(results)[runs[0].board_id]
    if out and runs[0].is_usable:
        write_run(out, runs[0])
    elif out:
        warn(f"{out} is not written, since a baseline must be complete and mostly readable.")
    return Scored(board, [board.row_of(run) for run in runs], all(run.is_usable for run in runs))


def _one_model(
    model: str | Callable[[list[Event]], Any] | None,
    name: str | None,
    predictions: str | Path | None,
    function: str | None,
) -> dict[str, Source]:
    if function:
        if model is not None or predictions is not None:
            raise GistError("function takes the place of a model and of predictions. Give one of the three.")
        return {str(function): str(function)}
    if predictions is not None:
        if callable(model) or not isinstance(predictions, str | Path):
            raise GistError("predictions is the path of a JSON Lines file, and takes the place of a function.")
        return {model or name or Path(predictions).stem: Path(predictions)}
    if isinstance(model, str) and model != ALL_BASELINES:
        return {model: None}
    if callable(model):
        return {name or name_of(model): model}
    raise GistError("evaluate scores one model a call. Give it one name, or a function.")
