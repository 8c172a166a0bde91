"""The project's own Dagster instance, on which the command line launches its builds and which the UI shows."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from gist_data.project.folders import Project
from gist_data.storage.files import write_text

LAUNCHED_BY_THE_CLI = {"gist/launcher": "cli"}
_LOCK_TAG = "gist/holds_lock_of"
_SETTINGS = """telemetry:
  enabled: false
nux:
  enabled: false
compute_logs:  # capturing them would hide the progress bars
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
concurrency:  # a run waits in the queue while another one writes to the DuckDB file
  pools:
    granularity: run
    default_limit: 1
"""
_READY = "ready"


def open_instance(project: Project) -> dg.DagsterInstance:
    home = project.dagster_home
    with project.lock():
        if not (home / _READY).exists():
            shutil.rmtree(home, ignore_errors=True)  # a kill may have cut its creation short
        write_text(home / "dagster.yaml", _SETTINGS)
        instance = dg.DagsterInstance.from_config(str(home))
        (home / _READY).touch()
    return instance


@contextmanager
def locked_by_a_run(project: Project, instance: dg.DagsterInstance | None, run: dg.DagsterRun | None) -> Iterator[None]:
    """Takes the project's lock, and says so in a tag of the run for as long as it is held."""

    def tag(value: str) -> None:
        if instance and run:
            instance.add_run_tags(run.run_id, {_LOCK_TAG: value})

    with project.lock():
        tag(project.config.name)
        try:
            yield
        finally:
            tag("")


def runs_with_the_lock(instance: dg.DagsterInstance, project_name: str) -> list[dg.DagsterRun]:
    """Lists the runs that look alive and should hold the project's lock, as one from the command line always does."""
    runs = {
        run.run_id: run
        for tags in (LAUNCHED_BY_THE_CLI, {_LOCK_TAG: project_name})
        for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags=tags))
    }
    return list(runs.values())


def fail_killed_runs(instance: dg.DagsterInstance, project_name: str) -> None:
    """Call it with the project's lock held. Any other run that seems to hold it then is dead."""
    for run in runs_with_the_lock(instance, project_name):
        instance.report_run_failed(run, "The build was killed.")
