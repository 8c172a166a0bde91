"""Counts how much each item is watched, with noise."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.guarantee.items import noisy_item_counts
from gist_data.synthesis.item_counts import clipped_views, count_items
from gist_data.synthesis.noisy_statistics import NoisyItems


def _settings(build: Build) -> Any:
    return build.config.items.min_viewers


def _compute(build: Build) -> Facts:
    if fit := build.fits.get("items"):
        has_text = build.warehouse.frame("select item_text is not null as has_text from items order by item_key")
        noisy, min_viewers = NoisyItems.model_validate(fit.noisy), build.config.items.min_viewers
        build.warehouse.put("item_counts", noisy_item_counts(noisy, has_text["has_text"].to_numpy(), min_viewers))
        return {"seed": build.key.derive("item counts", fit.id)}
    views = clipped_views(build.warehouse)
    counts = count_items(build.warehouse, views, build.config, build.key)
    build.warehouse.put("item_counts", counts.table)
    return {"seed": build.key.derive("item counts", counts.seed)}


STAGE = Stage(
    name="item_counts",
    asset="item_counts",
    group="users",
    description="How much each item is watched. Every user's say is clipped, and the sums are noised.",
    compute=_compute,
    upstream=("events", "windows", "panels", "items", "noisy_items"),
    settings=_settings,
    tables=("item_counts",),
    lineage=copied_from("events", "item_key"),
)
