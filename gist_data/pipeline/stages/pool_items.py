"""Chooses, weights and words the items that may be released."""

from collections.abc import Sequence
from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from, model_of
from gist_data.sources.hashtags import llm_hashtags, offline_hashtags
from gist_data.sources.screening import Screen
from gist_data.synthesis.pools import excluded_category_ids, make_item_pools


def _settings(build: Build) -> Any:
    config = build.config
    return config.items.style, model_of(config.items.llm), config.privacy.exclude_categories


def _compute(build: Build) -> Facts:
    settings = build.config.items

    def released_text(texts: list[str]) -> Sequence[str]:
        if settings.llm:
            return llm_hashtags(texts, build.chat(settings.llm), Screen(settings.deny))
        return offline_hashtags(texts) if settings.style == "hashtags" else texts

    excluded = excluded_category_ids(build.warehouse, build.config)
    facts = make_item_pools(
        build.warehouse,
        build.config,
        key=build.key,
        seed=build.facts("item_counts")["seed"],
        excluded_categories=excluded,
        released_text=released_text,
    )
    return facts | {"excluded_categories": excluded}


STAGE = Stage(
    name="pool_items",
    asset="item_pools",
    group="synthesis",
    description="The items that histories may hold. Each has a sure label, enough viewers and a random id.",
    compute=_compute,
    upstream=("categories", "items", "item_counts"),
    settings=_settings,
    tables=("pool_items", "item_pools"),
    lineage=copied_from("categories", "category_id") | {"object_text": ("items.item_text",)},
)
