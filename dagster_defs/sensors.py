"""Watches the raw files, so that what was built from older ones shows as stale."""

import json
from pathlib import Path

import dagster as dg

from dagster_defs.observations import observe_all
from dagster_defs.resources import Names
from gist_data.errors import GistError, explain
from gist_data.pipeline.project import Project


def raw_files_sensor(names: Names, config_path: Path) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("raw_files_changed"),
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Notes when a raw file changes. It builds nothing.",
    )
    def raw_files_changed(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        try:
            observations = observe_all(Project.open(config_path), names.asset)
        except (GistError, OSError) as error:
            return dg.SkipReason(explain(error))
        seen = json.loads(context.cursor or "{}")
        versions = {name: own.tags for name, own in observations.items()}
        changed = [own for name, own in observations.items() if versions[name] != seen.get(name)]
        return dg.SensorResult(asset_events=changed, cursor=json.dumps(versions))

    return raw_files_changed
