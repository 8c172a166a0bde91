"""Sees that a release is up to date, without the seconds that starting Dagster takes."""

from gist_data.display.progress import holding_messages, warn
from gist_data.errors import GistError
from gist_data.pipeline.build import NotUpToDate, open_build
from gist_data.pipeline.checks.gates import check_audit, check_variety
from gist_data.pipeline.publishing.publish import is_up_to_date
from gist_data.pipeline.stages import AUDITS
from gist_data.project.folders import Project
from gist_data.project.raw_files import RAW_FILES
from gist_data.project.records import read_record
from gist_data.project.request import Request
from gist_data.release.publish import published_checksums


def is_unchanged(project: Project, request: Request) -> bool:
    """If so, the build's warnings are repeated. Anything in doubt is left to a run, which records it."""
    version = str(request.version)
    if not read_record(project, version):
        return False
    try:
        with project.lock(), holding_messages() as messages, open_build(project, request) as build:
            build.may_compute = False
            connectors = [build.raw_inputs.input(name).connector for name in RAW_FILES]
            if any(connector and not connector.snapshot for connector in connectors):  # it would be read twice
                return False
            if not is_up_to_date(build, published_checksums(project.release_folder(version))):
                return False
            verdicts = [check_variety(build), *(check_audit(build, audit) for audit in AUDITS)]
    except (NotUpToDate, GistError):
        return False
    if any(verdict.blocks for verdict in verdicts):
        return False
    for message in [*messages, *(verdict.message for verdict in verdicts if not verdict.has_passed)]:
        warn(message)
    return True
