"""An asset for each kind of raw file and each stage of a build, and then the release."""

from collections.abc import Iterator

import dagster as dg

from dagster_defs.metadata import code_version, column_lineage, data_version, stage_metadata, table_metadata
from dagster_defs.names import Names
from dagster_defs.observations import files_metadata, files_version, observed_files
from dagster_defs.steps import step
from gist_data.config import Config
from gist_data.pipeline.publishing.publish import publish
from gist_data.pipeline.stage import Stage
from gist_data.pipeline.stages import STAGES
from gist_data.project.raw_files import RAW_FILES
from gist_data.release.read import Release

_RELEASED_COLUMNS = {
    "user_id": ("histories.history_id",),
    "object_id": ("item_pools.object_id",),
    "object_text": ("item_pools.object_text",),
    "interaction_type": ("histories.signal",),
    "interaction_time": ("histories.second",),
}


def build_assets(names: Names, config: Config) -> list[dg.AssetsDefinition]:
    return [
        _raw_assets(names),
        *(_stage_asset(names, stage, config) for stage in STAGES.values()),
        _release_asset(names),
    ]


def _raw_assets(names: Names) -> dg.AssetsDefinition:
    specs = [
        dg.AssetSpec(
            names.asset(name), description=f"{raw.description}, where {raw.setting} is set.", group_name="sources"
        )
        for name, raw in RAW_FILES.items()
    ]

    @dg.multi_observable_source_asset(
        specs=specs, name=names.of("raw_files"), can_subset=True, required_resource_keys={names.resource}
    )
    def raw_files(context: dg.AssetExecutionContext) -> Iterator[dg.ObserveResult]:
        for key in context.selected_asset_keys:
            with step(names, context) as build:
                files = observed_files(build.project, key.path[-1])
            yield dg.ObserveResult(asset_key=key, metadata=files_metadata(files), data_version=files_version(files))

    return raw_files


def _stage_asset(names: Names, stage: Stage, config: Config) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.asset(stage.name),
        deps=[*map(names.asset, stage.raw_files(config)), *map(names.asset, stage.upstream)],
        description=stage.description,
        group_name=stage.group,
        kinds={"duckdb"} if stage.tables else {"python"},
        code_version=code_version(stage.compute),
        pool=names.pool,
        required_resource_keys={names.resource},
        metadata={"dagster/column_lineage": column_lineage(names, stage.lineage)} if stage.lineage else {},
    )
    def asset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with step(names, context, stage_name=stage.name) as build:
            return dg.MaterializeResult(
                metadata=stage_metadata(names, build, stage), data_version=data_version(build, stage)
            )

    return asset


def _release_asset(names: Names) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.asset("release"),
        # Its checks read the tables of every stage that makes any.
        deps=[names.asset(name) for name in STAGES if name not in ("captions", "embeddings")],
        description="The published benchmark, one partition a version. It confirms every check for itself.",
        group_name="release",
        kinds={"parquet"},
        code_version=code_version(publish),
        **names.by_version,
    )
    def release(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with step(names, context) as build:
            published = publish(build)
            opened = Release.open(published.folder)
        types = dict.fromkeys(_RELEASED_COLUMNS, "VARCHAR") | {"interaction_time": "TIMESTAMPTZ"}
        return dg.MaterializeResult(
            metadata={
                "path": dg.MetadataValue.path(published.folder),
                "is_new": published.is_new,
                **table_metadata(opened.manifest["counts"]["events"], types),
                "dagster/column_lineage": column_lineage(names, _RELEASED_COLUMNS),
            },
            data_version=dg.DataVersion(opened.content_id),
        )

    return release
