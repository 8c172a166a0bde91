"""Counts how much each item is watched, with noise."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.item_counts import clipped_views, count_items


def _settings(build: Build) -> Any:
    return build.config.items.min_viewers


def _compute(build: Build) -> Facts:
    views = clipped_views(build.warehouse, build.workers, build.shards)
    counts = count_items(build.warehouse, views, build.config, build.key)
    build.warehouse.put("item_counts", counts.table)
    return {"seed": build.key.derive("item counts", counts.seed)}


STAGE = Stage(
    name="item_counts",
    asset="item_counts",
    group="users",
    description="How much each item is watched. Every user's say is clipped, and the sums are noised.",
    compute=_compute,
    upstream=("events", "windows", "panels"),
    settings=_settings,
    tables=("item_counts",),
    lineage=copied_from("events", "item_key"),
)
