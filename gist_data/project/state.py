"""Notices private state that was lost, before a build replaces it."""

import contextlib
import os

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.project.folders import Project
from gist_data.project.records import PREVIOUS, all_records, standing_records
from gist_data.project.versions import numbers_of, released_versions
from gist_data.storage.files import read_json
from gist_data.storage.keys import KEY_VARIABLE, Key, load_key


def open_key(project: Project) -> Key:
    """Loads the project's key, and refuses to replace a lost one silently.

    A new key sets other users aside as the control, so releases under two keys expose more together.
    """
    path, earlier = project.private / "key", _key_ids(project)
    if earlier and KEY_VARIABLE not in os.environ and not path.exists():
        raise GistError(
            f"The key that built {next(reversed(earlier))} is lost: there is no {path}, and {KEY_VARIABLE} is not set. "
            f"Restore it from a backup. To go on under a new key, run `openssl rand -hex 32 > {path}`."
        )
    key = load_key(path)
    if earlier and key.id not in earlier.values():
        warn(f"This is not the key that built {next(reversed(earlier))}. Check {KEY_VARIABLE} and {path}.")
    return key


def require_previous_record(project: Project, version: str | None) -> None:
    """Refuses a build whose newest release has no record.

    Otherwise `previous` would silently stand for an older release, or for none.
    """
    if project.config.taxonomy.keep == PREVIOUS and (lost := newest_lost_record(project, version)):
        raise GistError(
            f'taxonomy.keep is "previous", but the record of {lost} is lost, with its categories. Restore '
            f'{project.records} from a backup, or build {lost} again, or set taxonomy.keep = "none" to start anew.'
        )


def newest_lost_record(project: Project, version: str | None) -> str | None:
    """Finds a release that is newer than every record, where `version` is a new one."""
    recorded = [record.version for record in all_records(project)]
    if version in recorded:
        return None
    newest = max((numbers_of(record.version) for record in standing_records(project)), default=[])
    unrecorded = [released for released in released_versions(project) if released not in (*recorded, version)]
    lost = [released for released in unrecorded if numbers_of(released) > newest]
    return lost[-1] if lost else None


def _key_ids(project: Project) -> dict[str, str]:
    """Returns the id of the key that built each version."""
    released = {}
    for version in released_versions(project):
        with contextlib.suppress(GistError, LookupError, TypeError):  # `verify` is for a damaged one
            released[version] = read_json(project.releases / version / "manifest.json")["key_id"]
    return released | {record.version: record.key_id for record in all_records(project)}
