"""Watches the raw files, so that what was built from older ones shows as stale."""

import json
from pathlib import Path

import dagster as dg

from dagster_defs.resources import Names
from dagster_defs.steps import files_observation, files_version
from gist_data.errors import EXPLAINED_ERRORS, explain
from gist_data.pipeline.project import Project
from gist_data.pipeline.raw_files import RAW_FILES, hashed_files


def raw_files_sensor(names: Names, config_path: Path) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("raw_files_changed"),
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Notes when a raw file changes. It builds nothing.",
    )
    def raw_files_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        try:
            project = Project.open(config_path)
            files = {name: hashed_files(project, name) for name in RAW_FILES}
        except EXPLAINED_ERRORS as error:
            return dg.SkipReason(explain(error))
        seen = json.loads(context.cursor or "{}")
        versions = {name: files_version(own).value for name, own in files.items()}
        changed = [name for name in files if versions[name] != seen.get(name)]
        return dg.SensorResult(
            asset_events=[files_observation(names, name, files[name]) for name in changed], cursor=json.dumps(versions)
        )

    return raw_files_changed
