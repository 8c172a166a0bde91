"""The raw files as Dagster observes them. What was built from another version of them shows as stale."""

import dataclasses
from collections.abc import Callable
from typing import Any

import dagster as dg

from gist_data.project.folders import Project
from gist_data.project.raw_files import RAW_FILES, HashedFile, RawInputs
from gist_data.storage.files import digest

_FILES_LISTED = 200


def observed_files(project: Project, name: str) -> list[HashedFile]:
    return RawInputs(project, str(project.work)).observed(name)


def observe_all(project: Project, key_of: Callable[[str], dg.AssetKey]) -> dict[str, dg.AssetObservation]:
    observations = {}
    for name in RAW_FILES:
        files = observed_files(project, name)
        tags = version_tags(files_version(files))
        observations[name] = dg.AssetObservation(key_of(name), metadata=files_metadata(files), tags=tags)
    return observations


def files_metadata(files: list[HashedFile]) -> dict[str, Any]:
    listed = [dg.TableRecord(dataclasses.asdict(file)) for file in files[:_FILES_LISTED]]
    metadata: dict[str, Any] = {"file_count": len(files), "bytes": sum(file.size for file in files)}
    return metadata | {"files": dg.MetadataValue.table(listed)} if files else metadata


def files_version(files: list[HashedFile]) -> dg.DataVersion:
    return dg.DataVersion(digest(files)[:16])


def version_tags(version: dg.DataVersion) -> dict[str, str]:
    """For an event that no step returns as its result."""
    return {"dagster/data_version": version.value, "dagster/data_version_is_user_provided": "true"}
