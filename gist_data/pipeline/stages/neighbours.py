"""Finds each releasable item's neighbours."""

from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.store import Summary
from gist_data.storage.files import digest
from gist_data.synthesis.neighbours import FILE_NAME, find_neighbours
from gist_data.text.words import tf_idf


def _compute(inputs: StageInputs) -> Summary:
    items = inputs.warehouse.frame(
        "select item_key, category_id, item_text, max(weight) as weight "
        "from item_pools join items using (item_key) group by all order by item_key"
    )
    embedder = inputs.models.embedder
    keys, category_ids, weights = (items[name].to_numpy() for name in ("item_key", "category_id", "weight"))
    texts = items["item_text"].tolist()
    find_neighbours(keys, category_ids, weights, embedder.embed(texts), tf_idf(texts)).write(inputs.folder)
    return {"items": len(items), "digest": digest(keys.tolist(), texts, embedder.name, embedder.revision)}


STAGE = Stage(
    name="neighbours",
    group="synthesis",
    description="The nearest items to each releasable one, by their texts alone. Events follow on to these.",
    compute=_compute,
    upstream=("items", "embeddings", "item_pools"),
    files=lambda inputs, summary: [str(inputs.folder / FILE_NAME)],
    row_count_name="items",
    columns={"item_key": "INTEGER", "within": "INTEGER[]", "across": "INTEGER[]"},
)
