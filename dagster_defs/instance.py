"""The project's own Dagster instance, on which the command line launches its builds and which the UI shows."""

import shutil

import dagster as dg

from gist_data.project.folders import Project
from gist_data.storage.files import write_text

LAUNCHED_BY_THE_CLI = {"gist/launcher": "cli"}
STARTED_BY_THE_CLI = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags=LAUNCHED_BY_THE_CLI)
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


def fail_killed_runs(instance: dg.DagsterInstance) -> None:
    """Call it with the project's lock held. A run from the command line that looks alive then is not."""
    for run in instance.get_runs(STARTED_BY_THE_CLI):
        instance.report_run_failed(run, "The build was killed.")
