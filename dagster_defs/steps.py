"""What every step of a run does: it shows the build's warnings, records what it computed, and fails with the fix."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dagster as dg

from dagster_defs.observations import version_tags
from dagster_defs.resources import Context, Names, RunState
from gist_data.display.progress import hearing_warnings
from gist_data.errors import explain
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Stage
from gist_data.pipeline.stages import STAGES
from gist_data.release.diff import flattened

WARNINGS_TAG = "gist/warnings"


@contextmanager
def step(names: Names, context: Context, *, own_stage: str | None = None) -> Iterator[Build]:
    """Stages besides its own that the step had to compute are recorded too, as when one asset is run alone."""
    state, op = names.state(context), context.op_execution_context

    def show(message: str) -> None:
        op.log.warning(message)
        state.warnings += 1
        op.instance.add_run_tags(op.run.run_id, {WARNINGS_TAG: str(state.warnings)})

    try:
        with hearing_warnings(show):
            build = state.build
            already_computed = len(build.computed)
            try:
                yield build
            finally:
                for name in build.computed[already_computed:]:
                    if name != own_stage:
                        _record(names, op, state, STAGES[name])
    except Exception as error:
        if not (message := explain(error)):
            raise
        raise dg.Failure(message, allow_retries=False) from error


def stage_metadata(names: Names, build: Build, stage: Stage) -> dict[str, Any]:
    """Totals only: a stage's facts hold no row and no user."""
    facts = flattened(build.facts(stage.name))
    metadata: dict[str, Any] = {name: value for name, value in facts.items() if isinstance(value, int | float | str)}
    metadata["computed"] = stage.name in build.computed
    if shape := build.shape(stage.name):
        metadata["dagster/row_count"] = shape[0]
        metadata["dagster/column_schema"] = dg.TableSchema.from_name_type_dict(shape[1])
    if stage.lineage:
        metadata["dagster/column_lineage"] = column_lineage(names, stage.lineage)
    return metadata


def stage_version(build: Build, stage: Stage) -> dg.DataVersion:
    return dg.DataVersion(build.ensure(stage.name)[:16])


def column_lineage(names: Names, sources: Mapping[str, tuple[str, ...]]) -> dg.TableColumnLineage:
    def dependency(source: str) -> dg.TableColumnDep:
        stage, _, column = source.partition(".")
        return dg.TableColumnDep(names.stage(stage), column)

    return dg.TableColumnLineage({column: list(map(dependency, own)) for column, own in sources.items()})


def _record(names: Names, op: dg.OpExecutionContext, state: RunState, stage: Stage) -> None:
    metadata, version = stage_metadata(names, state.build, stage), stage_version(state.build, stage)
    op.log_event(dg.AssetMaterialization(names.stage(stage.name), metadata=metadata, tags=version_tags(version)))
