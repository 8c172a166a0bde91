"""Embeds the items that can matter."""

from gist_data.display.progress import say
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.store import Summary
from gist_data.taxonomy.watched import embed_items


def _model(inputs: StageInputs) -> tuple[str, ...]:
    """Identifies the model by name and revision, since the config may name a folder that moves with the project."""
    embedder = inputs.models.embedder
    return embedder.name, embedder.revision, inputs.config.embedding.precision


def _compute(inputs: StageInputs) -> Summary:
    embedder = inputs.models.embedder
    if embedder.settings.model != inputs.config.embedding.model:
        say(f"  The items' text is not English, so the model is {embedder.name}")
    return embed_items(inputs.warehouse, embedder)


STAGE = Stage(
    name="embeddings",
    group="taxonomy",
    description="Vectors for the items that were watched. Cached by content.",
    compute=_compute,
    upstream=("items", "item_counts"),
    also_depends_on=_model,
    also_reads=("embedding",),
    row_count_name="texts",
    columns={"text_digest": "VARCHAR", "vector": "FLOAT16[]"},
)
