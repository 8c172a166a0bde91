"""Starts a build, for the command and the Python API."""

import contextlib
import threading

from gist_data.errors import GistError
from gist_data.pipeline.build import Request
from gist_data.pipeline.project import Project
from gist_data.pipeline.raw_files import RawInputs
from gist_data.pipeline.records import read_record, require_same_generator
from gist_data.pipeline.unchanged import is_unchanged


def run_build(project: Project, request: Request, *, fresh: bool = False) -> bool:
    """Whether the release is new."""
    if record := read_record(project, str(request.version)):
        require_same_generator(record)
    if not fresh and is_unchanged(project, request):
        return False
    hashing = threading.Thread(target=_hash_the_log, args=(project,), daemon=True)
    if not fresh:  # which deletes the hashes
        hashing.start()
    from dagster_defs.launch import launch  # takes about as long

    if not fresh:
        hashing.join()
    return launch(project, request, fresh=fresh)


def _hash_the_log(project: Project) -> None:
    with contextlib.suppress(GistError, OSError):  # the step that reads it says what is wrong
        RawInputs(project, str(project.work)).observed("log_files")
