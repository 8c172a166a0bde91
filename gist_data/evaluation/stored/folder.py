"""Where a results folder keeps its runs. A complete run is replaced only by another complete one."""

import gc
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.reported import notes_on_reported_models
from gist_data.evaluation.results import Run, RunHeader
from gist_data.evaluation.stored.details import write_details
from gist_data.evaluation.stored.runs import read_run, write_run
from gist_data.release.diff import changes
from gist_data.storage.files import digest, write_text


def run_path(results: Path, run: RunHeader) -> Path:
    return results / "runs" / f"{run.id}.json"


def unfinished_path(results: Path, run: RunHeader) -> Path:
    """Returns where a later attempt that failed is kept, while the complete run stays on the board."""
    return results / "unfinished" / f"{run.id}.json"


def ceiling_path(results: Path, board_id: str) -> Path:
    """Returns where the answer key's run is kept. It lies apart, since it is never ranked."""
    return results / "ceilings" / f"{board_id}.json"


def started_path(results: Path, name: str) -> Path:
    """Returns the path of an empty file that exists while a run of this name has begun and is not stored."""
    return results / "unfinished" / f"{digest(name)[:12]}.started"


def note_start(results: Path, name: str | None) -> None:
    """Marks the run as started, so that `compare` cannot mistake an older run of this name for it."""
    if name and (results / "runs").is_dir():
        write_text(started_path(results, name), "")


def note_end(results: Path, name: str) -> None:
    started_path(results, name).unlink(missing_ok=True)


@contextmanager
def counting_as_attempt(results: Path, name: str | None) -> Iterator[None]:
    """A run whose options are refused is the latest attempt under its name too."""
    try:
        yield
    except GistError:
        note_start(results, name)
        raise


def locked(results: Path) -> FileLock:
    """Returns the folder's lock.

    It is held while a run is stored or the leaderboard is written, so that each writer sees all that came before it.
    """
    return FileLock(results / ".lock")


def save_run(results: Path, run: Run) -> None:
    with locked(results):
        _save_run(results, run)


def _save_run(results: Path, run: Run) -> None:
    path = run_path(results, run)
    unfinished = unfinished_path(results, run)
    earlier = _read_if_present(path)
    failed_attempt = _read_if_present(unfinished)
    run.details = write_details(results, run)
    if earlier and earlier.is_complete and not run.is_complete:
        warn(f"The earlier, complete run of {run.label} stays on the leaderboard.")
        write_run(unfinished, run)
        _remove_details(results, of=[failed_attempt], kept=[run, earlier])
        return
    if earlier:
        _warn_of_replacing(earlier, run)
    write_run(path, run)
    unfinished.unlink(missing_ok=True)
    _remove_details(results, of=[earlier, failed_attempt], kept=[run])


def _warn_of_replacing(earlier: Run, run: Run) -> None:
    if differences := changes(_setup(earlier), _setup(run)):
        warn(f"This replaces the run named {run.label}, which had another {', '.join(differences)}.")
    for note in notes_on_reported_models([("the run that is replaced", earlier), ("this one", run)]):
        warn(note)


def _remove_details(results: Path, *, of: list[Run | None], kept: list[Run]) -> None:
    """A folder's name comes from a file, so only one that gist-data could have given to this run is removed."""
    folders = {run.details for run in of if run} - {run.details for run in kept}
    for folder in folders:
        if folder and folder.startswith(kept[0].id) and "/" not in folder:
            shutil.rmtree(results / "details" / folder, ignore_errors=True)


def _read_if_present(path: Path) -> Run | None:
    return read_run(path) if path.exists() else None


def run_paths(results: Path) -> list[Path]:
    if not (paths := sorted((results / "runs").glob("*.json"))):
        raise GistError(f"{results} holds no results. Name the folder that `gist-data evaluate --results` wrote.")
    return paths


def load_runs(results: Path) -> list[Run]:
    with without_collecting_garbage():
        return list(map(read_run, run_paths(results)))


@contextmanager
def without_collecting_garbage() -> Iterator[None]:
    """While runs are read, the collector would walk millions of new objects again and again, for half of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def latest_attempt(results: Path, run: Run) -> Run:
    return _read_if_present(unfinished_path(results, run)) or run


def _setup(run: Run) -> dict[str, object]:
    return {"model": run.model, **run.variant, "judge's URL": run.judge_sent.get("url")}
