"""Chooses, weights and words the items that may be released."""

from collections.abc import Sequence

from gist_data.captions.hashtags import llm_hashtags, offline_hashtags
from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.stages.noisy_weights import weights_of
from gist_data.pipeline.stages.too_small import too_few_items
from gist_data.pipeline.store import Summary
from gist_data.sources.screening import Screen
from gist_data.synthesis.draw.pools import pools_of
from gist_data.synthesis.pools import drawable_categories, store_pools


def _compute(inputs: StageInputs) -> Summary:
    settings = inputs.config.items

    def released_text(texts: list[str]) -> Sequence[str]:
        if settings.llm:
            return llm_hashtags(texts, inputs.models.chat(settings.llm), Screen(settings.deny))
        return offline_hashtags(texts) if settings.style == "hashtags" else texts

    pools = pools_of(weights_of(inputs), drawable_categories(inputs.warehouse), inputs.config.oracle)
    if not all(len(pool.item_keys) for pool in pools):
        raise too_few_items(inputs, "no category that is not excluded has enough items that stand clear of the noise")
    seed = inputs.summaries["noisy_items"]["fit"]
    return store_pools(inputs.warehouse, pools, key=inputs.key, seed=seed, released_text=released_text)


STAGE = Stage(
    name="item_pools",
    group="synthesis",
    description="The items that histories may hold. Each has a sure label, enough viewers and a random id.",
    compute=_compute,
    upstream=("taxonomy", "excluded_items", "items", "noisy_items", "windows", "panels", "item_counts"),
    settings=("items.style", "items.llm", "oracle.implicit_positives"),
    asks_an_llm=lambda config: bool(config.items.llm),
    tables=("pool_items", "item_pools"),
    lineage=copied_from("taxonomy", "category_id") | {"object_text": ("items.item_text",)},
)
