"""Starts a build. Dagster is imported only once there is something to do."""

import contextlib
import datetime
import threading
from pathlib import Path

from gist_data.errors import GistError
from gist_data.pipeline.unchanged import is_unchanged
from gist_data.project.folders import Project
from gist_data.project.raw_files import RawInputs
from gist_data.project.records import read_record, require_same_generator
from gist_data.project.request import Request, parse_window_start
from gist_data.project.versions import require_not_withdrawn


def build(
    config: str | Path,
    version: str,
    *,
    window_start: datetime.date | str | None = None,
    send_real_histories: bool = False,
    fresh: bool = False,
) -> Path:
    """Builds, checks, audits and publishes a release, as `gist-data build` does, and gives its folder."""
    first_day = parse_window_start(window_start)
    project = Project.open(Path(config))
    run_build(project, Request(version, first_day, send_real_histories), fresh=fresh)
    return project.release_folder(version)


def run_build(project: Project, request: Request, *, fresh: bool = False) -> bool:
    """Builds the release unless it is up to date, and says whether it is new."""
    require_not_withdrawn(project, request.version)
    if record := read_record(project, str(request.version)):
        require_same_generator(record)
    if not fresh and is_unchanged(project, request):
        return False
    # Hashing the log takes about as long as importing Dagster, so both happen at once. --fresh deletes the hashes.
    hashing = threading.Thread(target=_hash_the_log, args=(project,), daemon=True)
    if not fresh:
        hashing.start()
    from dagster_defs.launch import launch

    if not fresh:
        hashing.join()
    return launch(project, request, fresh=fresh)


def _hash_the_log(project: Project) -> None:
    with contextlib.suppress(GistError, OSError):  # the step that reads it says what is wrong
        RawInputs(project, str(project.work)).observed("log_files")
