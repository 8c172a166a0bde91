"""What the UI shows of a stage: its versions, totals, schema and lineage. Never a row or a user."""

from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg

from dagster_defs.names import Names
from gist_data.pipeline.build import Build
from gist_data.pipeline.code import code_digest
from gist_data.pipeline.stage import Stage
from gist_data.release.diff import flattened

_VERSION_CHARACTERS = 16


def code_version(function: Callable[..., Any]) -> str:
    """It changes with the function's module, and with all the code, SQL and data files that this uses."""
    return code_digest(function.__module__)[:_VERSION_CHARACTERS]


def data_version(build: Build, stage: Stage) -> dg.DataVersion:
    return dg.DataVersion(build.ensure(stage.name)[:_VERSION_CHARACTERS])


def stage_metadata(names: Names, build: Build, stage: Stage) -> dict[str, Any]:
    summary = build.summary(stage.name)
    metadata: dict[str, Any] = {
        name: value for name, value in flattened(summary).items() if isinstance(value, int | float | str)
    }
    metadata["computed"] = stage.name in build.computed
    if stage.name in build.computed:  # its step may be shorter, since a stage can start before it
        metadata["seconds"] = round(build.computed[stage.name], 2)
    if stage.tables:
        table = stage.tables[0]
        metadata |= table_metadata(
            build.warehouse.value(f"select count(*) from {table}"), build.warehouse.columns(table)
        )
    elif stage.row_count_name in summary:
        metadata |= table_metadata(summary[stage.row_count_name], stage.columns)
    if stage.lineage:
        metadata["dagster/column_lineage"] = column_lineage(names, stage.lineage)
    return metadata


def table_metadata(rows: int, column_types: Mapping[str, str]) -> dict[str, Any]:
    return {"dagster/row_count": rows, "dagster/column_schema": dg.TableSchema.from_name_type_dict(dict(column_types))}


def column_lineage(names: Names, sources_by_column: Mapping[str, tuple[str, ...]]) -> dg.TableColumnLineage:
    def dependency(source: str) -> dg.TableColumnDep:
        stage, _, column = source.partition(".")
        return dg.TableColumnDep(names.asset(stage), column)

    return dg.TableColumnLineage(
        {column: list(map(dependency, sources)) for column, sources in sources_by_column.items()}
    )
