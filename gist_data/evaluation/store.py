"""A results folder's runs. A complete run is replaced only by another complete one."""

import gc
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.details import write_details
from gist_data.evaluation.reported import notes_on_reported_models
from gist_data.evaluation.results import Run
from gist_data.release.diff import changes
from gist_data.storage.files import digest, write_text


def run_path(results: Path, run: Run) -> Path:
    return results / "runs" / f"{run.id}.json"


def unfinished_path(results: Path, run: Run) -> Path:
    """For a later attempt that failed, while the complete run stays on the board."""
    return results / "unfinished" / f"{run.id}.json"


def ceiling_path(results: Path, board_id: str) -> Path:
    """The answer key's run, which is kept apart since it is never ranked."""
    return results / "ceilings" / f"{board_id}.json"


def started_path(results: Path, name: str) -> Path:
    """An empty file that stays while a run of this name has begun and not been stored."""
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
    """Held while a run is stored or the leaderboard is written, so that each writer sees all that came before it."""
    return FileLock(results / ".lock")


def save_run(results: Path, run: Run) -> None:
    with locked(results):
        _save_run(results, run)


def _save_run(results: Path, run: Run) -> None:
    path, unfinished = run_path(results, run), unfinished_path(results, run)
    earlier, attempt = (Run.read(own) if own.exists() else None for own in (path, unfinished))
    run.details = write_details(results, run)
    if earlier and earlier.is_complete and not run.is_complete:
        warn(f"The earlier, complete run of {run.label} stays on the leaderboard.")
        run.write(unfinished)
        replaced, kept = [attempt], [run, earlier]
    else:
        if earlier and earlier.format_version > 1 and (differences := changes(_setup(earlier), _setup(run))):
            warn(f"This replaces the run named {run.label}, which had another {', '.join(differences)}.")
        if earlier:
            for note in notes_on_reported_models([("the run that is replaced", earlier), ("this one", run)]):
                warn(note)
        run.write(path)
        unfinished.unlink(missing_ok=True)
        replaced, kept = [earlier, attempt], [run]
        _remove_twin_without_url(results, run)
    for folder in {own.details for own in replaced if own} - {own.details for own in kept}:
        if folder and folder.startswith(run.id) and "/" not in folder:
            shutil.rmtree(results / "details" / folder, ignore_errors=True)


def run_paths(results: Path) -> list[Path]:
    if not (paths := sorted((results / "runs").glob("*.json"))):
        raise GistError(f"{results} holds no results. Name the folder that `gist-data evaluate --results` wrote.")
    return paths


def load_runs(results: Path) -> list[Run]:
    paths = run_paths(results)
    gc.disable()  # it would walk millions of new objects again and again, for half of the time
    try:
        return list(map(Run.read, paths))
    finally:
        gc.enable()


def load_ceiling(results: Path, board_id: str) -> Run | None:
    path = ceiling_path(results, board_id)
    return Run.read(path) if path.exists() else None


def latest_attempt(results: Path, run: Run) -> Run:
    path = unfinished_path(results, run)
    return Run.read(path) if path.exists() else run


def _setup(run: Run) -> dict[str, object]:
    return {"model": run.model, **run.variant, "judge's URL": run.judge_sent.get("url")}


def _remove_twin_without_url(results: Path, run: Run) -> None:
    """Format 1 recorded no URL. Its run is this one if all replies were stored, which they are by URL."""
    if "base_url" not in run.variant or run.name:
        return
    variant = {name: value for name, value in run.variant.items() if name != "base_url"}
    for temperature in (variant["temperature"], variant["temperature"] or 0):
        path = run_path(results, run.model_copy(update={"variant": variant | {"temperature": temperature}}))
        if path.exists() and ((run.is_complete and not run.usage["requests"]) or not Run.read(path).is_complete):
            path.unlink()
