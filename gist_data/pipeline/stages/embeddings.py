"""Embeds the items that can matter."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage
from gist_data.taxonomy.watched import embed_items


def _settings(build: Build) -> Any:
    return build.embedder.name, build.embedder.revision, build.config.embedding.precision


def _compute(build: Build) -> Facts:
    return embed_items(build.warehouse, build.config, build.embedder)


STAGE = Stage(
    name="embeddings",
    asset="embeddings",
    group="taxonomy",
    description="Vectors for the items that were watched. Cached by content.",
    compute=_compute,
    upstream=("items", "item_counts"),
    settings=_settings,
    row_count_fact="texts",
    columns={"text_digest": "VARCHAR", "vector": "FLOAT16[]"},
)
