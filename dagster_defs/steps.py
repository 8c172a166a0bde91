"""What every step of a run does: it shows the build's warnings, records what it computed, and fails with the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from dagster_defs.metadata import code_version, data_version, stage_metadata
from dagster_defs.names import Names
from dagster_defs.observations import version_tags
from dagster_defs.resources import BuildResource
from gist_data.display.progress import hearing_warnings
from gist_data.errors import explain
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Stage
from gist_data.pipeline.stages import STAGES

WARNINGS_TAG = "gist/warnings"

Context = dg.AssetExecutionContext | dg.AssetCheckExecutionContext


@contextmanager
def reporting(names: Names, context: Context) -> Iterator[BuildResource]:
    resource: BuildResource = getattr(context.resources, names.resource)
    op = context.op_execution_context

    def show(message: str) -> None:
        op.log.warning(message)
        op.instance.add_run_tags(op.run.run_id, {WARNINGS_TAG: str(resource.count_a_warning())})

    try:
        with hearing_warnings(show):
            yield resource
    except Exception as error:
        if not (message := explain(error)):
            raise
        raise dg.Failure(message, allow_retries=False) from error


@contextmanager
def step(names: Names, context: Context, *, stage_name: str | None = None) -> Iterator[Build]:
    """Other stages that the step had to compute are recorded too, as when one asset is run alone."""
    with reporting(names, context) as resource:
        build = resource.build(_planned_stages(names, context, stage_name))
        try:
            yield build
        finally:
            for name in resource.newly_computed():
                context.op_execution_context.log_event(_materialization(names, build, STAGES[name]))


def _planned_stages(names: Names, context: Context, stage_name: str | None) -> list[str]:
    """Lists the stages whose steps this process will run. Other executors give each step a process of its own."""
    op = context.op_execution_context
    if "in_process" not in op.job_def.executor_def.name:
        return [stage_name] if stage_name else []
    selected, step_keys = op.job_def.asset_layer.selected_asset_keys, op.run.step_keys_to_execute
    planned = [name for name in STAGES if names.asset(name) in selected]
    return [name for name in planned if not step_keys or names.asset(name).to_python_identifier() in step_keys]


def _materialization(names: Names, build: Build, stage: Stage) -> dg.AssetMaterialization:
    tags = version_tags(data_version(build, stage)) | {"dagster/code_version": code_version(stage.compute)}
    return dg.AssetMaterialization(names.asset(stage.name), metadata=stage_metadata(names, build, stage), tags=tags)
