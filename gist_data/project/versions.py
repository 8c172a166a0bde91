"""The versions that a project has published and not withdrawn."""

import re

from gist_data.errors import GistError, suggest
from gist_data.project.folders import Project
from gist_data.project.records import all_records


def released_versions(project: Project) -> list[str]:
    """Lists the versions in `releases/`, by their numbers."""
    return sorted((path.parent.name for path in project.releases.glob("[0-9]*/manifest.json")), key=numbers_of)


def numbers_of(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version)[:3]))


def versions_as_built(project: Project) -> list[str]:
    """Lists them in the order in which they were built. Where a record is lost, their numbers decide."""
    records = all_records(project)
    versions = [record.version for record in records if not record.withdrawn_at]
    recorded = {record.version for record in records}
    unrecorded = [version for version in released_versions(project) if version not in recorded]
    return sorted([*versions, *unrecorded], key=numbers_of) if unrecorded else versions


def versions_in_time(project: Project) -> list[str]:
    """Lists them by their windows where all have one in the calendar, so that a month built late is in its place."""
    versions = versions_as_built(project)
    starts = {record.version: record.window_start for record in all_records(project) if record.window_start}
    if starts.keys() >= set(versions):
        return sorted(versions, key=starts.__getitem__)
    return versions


def chosen_version(project: Project, version: str | None) -> str:
    """Returns the version if the project has it, and by default the newest."""
    versions = versions_as_built(project)
    if version is not None:
        require_not_withdrawn(project, version)
    if not versions:
        raise GistError(f"{project.config.name} has no release. Make one with `gist-data build --version 1.0.0`.")
    if version is not None and version not in versions:
        raise GistError(f"{project.config.name} has no version {version}. {suggest(version, reversed(versions))}")
    return version or versions[-1]


def require_not_withdrawn(project: Project, version: str | None) -> None:
    if any(record.version == version and record.withdrawn_at for record in all_records(project)):
        raise GistError(f"Version {version} was withdrawn, and is not used again. Choose another --version.")
