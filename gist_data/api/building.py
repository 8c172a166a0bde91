"""Starts a build. Dagster is imported only once there is something to do."""

import contextlib
import datetime
import shutil
from pathlib import Path

from gist_data.errors import GistError
from gist_data.pipeline.build import Build, open_build
from gist_data.pipeline.unchanged import is_unchanged
from gist_data.project.folders import Project
from gist_data.project.raw_files import RawInputs
from gist_data.project.records import read_record, require_same_generator
from gist_data.project.request import Request, parse_window_start
from gist_data.project.versions import require_not_withdrawn

_SECONDS_FOR_THE_ITEMS = 5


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
    with project.lock(), contextlib.ExitStack() as stack:
        if fresh:
            shutil.rmtree(project.work, ignore_errors=True)
        started = None
        with contextlib.suppress(GistError):  # the run then meets the same refusal, and records it
            started = stack.enter_context(open_build(project, request))
            _start_reading(started)
        from dagster_defs.launch import launch

        return launch(project, request, build=started)


def _start_reading(build: Build) -> None:
    """Has the log read while Dagster and Great Expectations are imported, which takes seconds."""
    config = build.config
    if config.captions or config.engine.scheduler or config.engine.shared:
        return  # those wait for an LLM, or import libraries that must not be imported beside these
    build.ensure("captions")  # there are none
    build.run_ahead(["items"])
    _hash_the_log(build.project)
    build.run_ahead(["events", "calendar", "windows", "panels"])
    # Screening the items is Python's work, as importing is, so the two would only hold each other up.
    build.scheduler.wait_for("items", seconds=_SECONDS_FOR_THE_ITEMS)


def _hash_the_log(project: Project) -> None:
    with contextlib.suppress(GistError, OSError):  # the step that reads it says what is wrong
        RawInputs(project, str(project.work)).observed("log_files")
