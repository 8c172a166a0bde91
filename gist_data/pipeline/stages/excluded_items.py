"""Sets aside the excluded categories, and whatever is near them."""

from gist_data.display.progress import say
from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.store import Summary
from gist_data.taxonomy.excluded import exclude_items


def _compute(inputs: StageInputs) -> Summary:
    summary = exclude_items(inputs.warehouse, inputs.config, inputs.models.label_embedder)
    if inputs.config.privacy.exclude_categories:
        say(f"  {summary['items']:,} items in those categories, and {summary['near_items']:,} near them")
    return summary


STAGE = Stage(
    name="excluded_items",
    group="taxonomy",
    description="Items in or near an excluded category. Only with privacy.exclude_categories.",
    compute=_compute,
    upstream=("taxonomy", "embeddings", "items", "item_counts"),
    settings=("privacy.exclude_categories",),
    tables=("excluded_items",),
    lineage=copied_from("items", "item_key"),
    is_used=lambda config: bool(config.privacy.exclude_categories),
)
