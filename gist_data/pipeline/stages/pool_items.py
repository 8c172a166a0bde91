"""Chooses, weights and words the items that may be released."""

from collections.abc import Sequence
from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.noisy_weights import weights_of
from gist_data.pipeline.stage import Facts, Stage, copied_from, model_of
from gist_data.pipeline.too_small import too_few_items
from gist_data.sources.hashtags import llm_hashtags, offline_hashtags
from gist_data.sources.screening import Screen
from gist_data.synthesis.draw.items import pools_of
from gist_data.synthesis.pools import drawable_categories, store_pools


def _settings(build: Build) -> Any:
    config = build.config
    return config.items.style, model_of(config.items.llm), config.oracle.implicit_positives


def _compute(build: Build) -> Facts:
    settings = build.config.items

    def released_text(texts: list[str]) -> Sequence[str]:
        if settings.llm:
            return llm_hashtags(texts, build.chat(settings.llm), Screen(settings.deny))
        return offline_hashtags(texts) if settings.style == "hashtags" else texts

    pools = pools_of(weights_of(build), drawable_categories(build.warehouse), build.config.oracle)
    if not all(len(pool.item_keys) for pool in pools):
        raise too_few_items(build, "no category that is not excluded has enough items that stand clear of the noise")
    seed = build.facts("noisy_items")["fit"]
    return store_pools(build.warehouse, pools, key=build.key, seed=seed, released_text=released_text)


STAGE = Stage(
    name="pool_items",
    asset="item_pools",
    group="synthesis",
    description="The items that histories may hold. Each has a sure label, enough viewers and a random id.",
    compute=_compute,
    upstream=("categories", "excluded_items", "items", "noisy_items", "windows", "panels", "item_counts"),
    settings=_settings,
    tables=("pool_items", "item_pools"),
    lineage=copied_from("categories", "category_id") | {"object_text": ("items.item_text",)},
)
