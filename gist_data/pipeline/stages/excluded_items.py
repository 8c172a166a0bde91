"""Sets aside the excluded categories, and whatever is near them."""

from typing import Any

from gist_data.display.progress import say
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.taxonomy.excluded import exclude_items


def _settings(build: Build) -> Any:
    return build.config.privacy.exclude_categories


def _compute(build: Build) -> Facts:
    facts = exclude_items(build.warehouse, build.config, build.embedder)
    if build.config.privacy.exclude_categories:
        say(f"  {facts['items']:,} items in those categories, and {facts['near_items']:,} near them")
    return facts


STAGE = Stage(
    name="excluded_items",
    asset="excluded_items",
    group="taxonomy",
    description="Items in or near an excluded category. Only with privacy.exclude_categories.",
    compute=_compute,
    upstream=("categories", "embeddings", "items", "item_counts"),
    settings=_settings,
    tables=("excluded_items",),
    lineage=copied_from("items", "item_key"),
    is_optional=True,
)
