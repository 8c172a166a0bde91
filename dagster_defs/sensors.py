"""Sensors that keep the UI true between builds. They build nothing."""

import json
from pathlib import Path

import dagster as dg

from dagster_defs.instance import fail_killed_runs, runs_with_the_lock
from dagster_defs.names import Names
from dagster_defs.observations import observe_all
from gist_data.errors import GistError, explain
from gist_data.project.folders import Project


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
        versions = {name: observation.tags for name, observation in observations.items()}
        changed = [observations[name] for name in versions if versions[name] != seen.get(name)]
        return dg.SensorResult(asset_events=changed, cursor=json.dumps(versions))

    return raw_files_changed


def killed_builds_sensor(names: Names, config_path: Path) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("killed_builds"),
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Marks a build that was killed as failed, so that it does not hold up the queue.",
    )
    def killed_builds(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        if not runs_with_the_lock(context.instance, names.project):
            return dg.SkipReason("No build looks alive.")
        try:
            with Project.open(config_path).lock(may_wait=False):
                fail_killed_runs(context.instance, names.project)
        except (GistError, OSError) as error:
            return dg.SkipReason(explain(error))
        return dg.SkipReason("A killed build is now marked as failed.")

    return killed_builds
