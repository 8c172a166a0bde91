"""The items that users watched, which are all that a taxonomy sees, and their embeddings."""

from typing import Any

import pandas as pd

from gist_data.display.progress import warn
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.sources.languages import language_warnings
from gist_data.text.embeddings import Embedder


def watched_items(warehouse: Warehouse) -> pd.DataFrame:
    """Returns the items that can matter. Only common ones shape the taxonomy, so a rare item's words name nothing."""
    return warehouse.frame(statement("taxonomy/watched_items"))


def embed_items(warehouse: Warehouse, embedder: Embedder) -> dict[str, Any]:
    items = watched_items(warehouse)
    common = items.loc[items["is_common"], "item_text"].tolist()
    for message in language_warnings(embedder.settings.model, common):
        warn(message)
    # A rare item only places its viewers' events in a category, and a label from the column does that already.
    to_place = items.loc[~items["is_common"] & items["source_category"].isna(), "item_text"].tolist()
    embedder.prepare([*common, *to_place])
    return {"texts": len({*common, *to_place}), "revision": embedder.revision}
