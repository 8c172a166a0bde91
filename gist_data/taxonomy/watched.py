"""The items that users watched, which are all that a taxonomy sees, and their embeddings."""

from typing import Any

import numpy as np
import pandas as pd

from gist_data.config import MULTILINGUAL_EMBEDDING_MODEL, Config, Embedding
from gist_data.display.progress import warn
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.text.embeddings import Embedder
from gist_data.text.scripts import is_chinese


def watched_items(warehouse: Warehouse) -> pd.DataFrame:
    """The items that can matter. Only common ones shape the taxonomy, so a rare item's words name nothing."""
    return warehouse.frame(statement("taxonomy/watched_items"))


def embed_items(warehouse: Warehouse, config: Config, embedder: Embedder) -> dict[str, Any]:
    items = watched_items(warehouse)
    common = items.loc[items["is_common"], "item_text"].tolist()
    if config.embedding.model == Embedding().model and np.mean([is_chinese(text) for text in common[:2_000]]) > 0.3:
        warn(f'The default embedding model reads only English. Set embedding.model = "{MULTILINGUAL_EMBEDDING_MODEL}".')
    # A rare item only places its viewers' events in a category, and a label from the column does that already.
    to_place = items.loc[~items["is_common"] & items["source_category"].isna(), "item_text"].tolist()
    embedder.prepare([*common, *to_place])
    return {"texts": len({*common, *to_place}), "revision": embedder.revision}
