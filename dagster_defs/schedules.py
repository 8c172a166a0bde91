"""The monthly schedule, which builds and scores the releases that are due."""

from pathlib import Path
from typing import Any

import dagster as dg

from dagster_defs.names import Names
from dagster_defs.resources import run_config
from gist_data.pipeline.monthly import due_requests
from gist_data.project.folders import Project


def monthly_schedule(names: Names, config_path: Path, job: Any) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=names.of("monthly"),
        cron_schedule="0 6 2 * *",
        execution_timezone="UTC",
        job=job,
        description="On the second of each month, builds the releases that are due, and scores the models on them.",
    )
    def monthly(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        requests = due_requests(Project.open(config_path), context.scheduled_execution_time.date())
        if isinstance(requests, str):
            return dg.SkipReason(requests)
        context.instance.add_dynamic_partitions(str(names.versions.name), [str(due.version) for due in requests])
        return [
            dg.RunRequest(
                run_key=due.version, partition_key=due.version, run_config=run_config(names, config_path, due)
            )
            for due in requests
        ]

    return monthly
