"""Launches the build job from the command line, on the project's own Dagster instance, so that the UI shows it."""

import shutil

import dagster as dg

from dagster_defs.factory import named_definitions
from dagster_defs.resources import Names
from gist_data.pipeline.build import Request
from gist_data.pipeline.project import Project, checked_version
from gist_data.storage.files import write_text

_INSTANCE_SETTINGS = """telemetry:
  enabled: false
nux:
  enabled: false
compute_logs:  # capturing them would hide the progress bars
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""
_READY = "ready"


def open_instance(project: Project) -> dg.DagsterInstance:
    home = project.dagster_home
    with project.lock():
        if not (home / _READY).exists():
            shutil.rmtree(home, ignore_errors=True)  # a kill may have cut its creation short
            write_text(home / "dagster.yaml", _INSTANCE_SETTINGS)
        instance = dg.DagsterInstance.from_config(str(home))
        (home / _READY).touch()
    return instance


def launch(
    project: Project, request: Request, *, job: str = "build", only: str | None = None, fresh: bool = False
) -> bool:
    """Whether the release is new. `only` materialises that asset alone, and `fresh` first forgets every stage."""
    names, version = Names(project.config.name), checked_version(str(request.version))
    with project.lock(), open_instance(project) as instance:
        if fresh:
            shutil.rmtree(project.work, ignore_errors=True)
        # With the lock held, a run of ours that looks alive was killed.
        for run in instance.get_runs(
            dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags={"gist/launcher": "cli"})
        ):
            instance.report_run_failed(run, "The build was killed.")
        instance.add_dynamic_partitions(str(names.versions.name), [version])
        try:
            result = (
                named_definitions(project.config, project.config_path)
                .resolve_job_def(names.of(job))
                .execute_in_process(
                    run_config=names.run_config(request)
                    | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                    instance=instance,
                    partition_key=version,
                    asset_selection=[names.asset(only)] if only else None,
                    tags={"gist/launcher": "cli"},
                )
            )
        except dg.Failure as failure:
            raise failure.__cause__ or failure from None
        [published] = [
            own
            for own in result.asset_materializations_for_node(names.asset("release").to_python_identifier())
            if own.asset_key == names.asset("release")
        ]
        return bool(published.metadata["is_new"].value)
