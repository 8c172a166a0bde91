"""The items that histories may hold, as tables."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.engine.warehouse import Warehouse
from gist_data.storage.files import digest
from gist_data.storage.keys import Key
from gist_data.synthesis.draw.pools import Pool


def drawable_categories(warehouse: Warehouse, *, unasked_too: bool = False) -> NDArray:
    """Returns a category for each item key, or 0 if the item is excluded or has no sure label.

    An LLM is asked only about common items. With `unasked_too`, the others count as if it had been sure of them.
    """
    rows = warehouse.frame(
        "from item_categories join item_counts using (item_key) anti join excluded_items using (item_key) "
        "where is_sure or ($unasked_too and not is_common)",
        unasked_too=unasked_too,
    )
    category_ids = np.zeros(warehouse.value("select count(*) from items"), dtype=np.int64)
    category_ids[rows["item_key"]] = rows["category_id"]
    return category_ids


def store_pools(
    warehouse: Warehouse, pools: list[Pool], *, key: Key, seed: str, released_text: Callable[[list[str]], Sequence[str]]
) -> dict[str, Any]:
    """Makes `item_pools`, and `pool_items` with each item's released id and text."""
    frames = (
        pd.DataFrame(
            {"period": period, "category_id": pool.category_ids, "item_key": pool.item_keys, "weight": pool.weights}
        )
        for period, pool in enumerate(pools)
    )
    warehouse.put("item_pools", pd.concat(frames))
    items = warehouse.frame(
        "select distinct item_key, category_id, item_id, item_text, domain "
        "from item_pools join items using (item_key) order by item_key"
    )
    smallest = 10 ** max(5, len(str(len(items))) + 1)  # ids of one width, so that none is part of another
    rng = key.rng("item ids", seed, digest(items["item_id"].tolist()))
    items["object_id"] = (smallest + rng.choice(9 * smallest, len(items), replace=False)).astype(str)
    items["object_text"] = released_text(items["item_text"].tolist())
    warehouse.put("pool_items", items[["item_key", "object_id", "object_text", "category_id", "domain"]])
    return {"items": len(items)}
