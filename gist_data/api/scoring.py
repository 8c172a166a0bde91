"""Evaluates models and compares their runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gist_data.api.real_request import REAL_FOLDER, Real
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
from gist_data.evaluation.profilers.estimate import Estimate
from gist_data.evaluation.profilers.users_code import name_of
from gist_data.evaluation.runner import estimate_models, evaluate_models, note_attempts
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.stored.folder import counting_as_attempt
from gist_data.evaluation.stored.real import link_results
from gist_data.evaluation.stored.runs import write_run
from gist_data.evaluation.tasks import ALL_BASELINES, with_all_baselines


@dataclass(frozen=True)
class Scored:
    """The board that new runs went to, and their rows in the order of the models."""

    board: Board
    rows: list[Row]
    is_usable: bool  # every run is complete and mostly readable
    results: Path  # where they are stored


def evaluate(
    data: str | Path,
    model: str | Callable[[list[Event]], Any] | None = None,
    *,
    results: str | Path = "results",
    name: str | None = None,
    out: str | Path | None = None,
    predictions: str | Path | None = None,
    real: str | Path | None = None,
    send_real_histories: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Scores a model, a function or a file of predictions on a release or a GISTBench file, and gives its row.

    A function gets a history's events and returns `Interest`s, or queries or a `Ranking` in the future task.
    It may be async.
    `name` labels the run, and `out` is a file that it is also written to, as a baseline for `compare`.
    `real` is a project's config, whose control users are asked about in place of the release's histories.
    `settings` are the options of `gist-data evaluate`, with underscores. Under protocol="judged", `judge` may also be a
    function(names, texts) that gives, for each name, the positions of the texts that are about it.
    """
    models = _one_model(model, name, predictions, settings.get("function"))
    if isinstance(model, str) or settings.get("function"):  # otherwise `name` has become the model's name
        settings["name"] = name
    if not isinstance(real, str | Path | None):
        raise GistError('real is the config of the project that built the release, as in real="gist.toml".')
    real_users = None if real is None else Real(Path(real), send_real_histories)
    with counting_as_attempt(real_users.folder(Path(results)) if real_users else Path(results), name):
        checked = validated(Settings, settings, origin="evaluate")
    [row] = score_models(
        Path(data), models, checked, Path(results), out=Path(out) if out else None, real=real_users
    ).rows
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
    data: Path,
    models: Mapping[str, Source],
    settings: Settings,
    results: Path,
    *,
    out: Path | None = None,
    prompts: Sequence[Path] = (),
    real: Real | None = None,
) -> Scored:
    """Runs the models and writes the leaderboard. With `out`, the first run is also written there as a baseline."""
    if real:
        note_attempts(models, settings, real.folder(results), prompts)
        real.check(data, models, settings, out)
    with _opened(data, settings, results, real) as (histories, settings, folder):
        runs = evaluate_models(histories, models, settings, folder, prompts=prompts)
    board = write_leaderboard(folder)[runs[0].board_id]
    if not real:
        _update_private_page(data, results)
    if out and runs[0].is_usable:
        write_run(out, runs[0])
    elif out:
        warn(f"{out} is not written, since a baseline must be complete and mostly readable.")
    return Scored(board, [board.row_of(run) for run in runs], all(run.is_usable for run in runs), folder)


def estimate_cost(
    data: Path,
    models: Mapping[str, Source],
    settings: Settings,
    results: Path,
    *,
    prompts: Sequence[Path] = (),
    real: Real | None = None,
) -> list[Estimate]:
    if real:
        real.check(data, models, settings, None)
    with _opened(data, settings, results, real) as (histories, settings, folder):
        return estimate_models(histories, models, settings, folder, prompts=prompts)


@contextmanager
def _opened(data: Path, settings: Settings, results: Path, real: Real | None) -> Iterator[tuple[Path, Settings, Path]]:
    """Yields the histories to ask about, the settings for them, and the folder for their runs."""
    if real is None:
        yield data, settings, results
        return
    from gist_data.api.real import real_histories  # it imports all of the build

    private = real.folder(results)
    with real_histories(data, real.config, settings, private=private, results=results) as histories:
        yield histories, settings.model_copy(update={"split": "test"}), private  # the others are not the control


def _update_private_page(data: Path, results: Path) -> None:
    """Where the release's project has runs on real users, its page sets these new runs beside them."""
    releases = data.resolve().parent.parent
    private = releases.parent / REAL_FOLDER
    with suppress(OSError, GistError):  # it may be someone else's
        if releases.name == "releases" and any(private.glob("runs/*.json")):
            link_results(private, results)
            write_leaderboard(private)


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
