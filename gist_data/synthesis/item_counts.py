"""How much each item is watched: clipped, so that no user weighs more than 1 in all, and then noised."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse
from gist_data.storage.keys import Key
from gist_data.synthesis.viewers import UNIT

_NOISE = 3.0
_THRESHOLD = _NOISE / 4


@dataclass(frozen=True)
class ItemCounts:
    """`table` has a row an item and period: `viewers`, `weight`, `is_common` and `is_drawable`."""

    table: pd.DataFrame
    seed: str  # changes with anyone who has a say in the release


def clipped_views(warehouse: Warehouse) -> pd.DataFrame:
    """One row a watched item and period, in order, with the `viewers` and the `say` of all outside the control."""
    return warehouse.frame("select period, item_key, viewers, say from item_viewers order by period, item_key")


def count_items(warehouse: Warehouse, views: pd.DataFrame, config: Config, key: Key) -> ItemCounts:
    users = warehouse.frame("select user_key, start_us from panels where panel = 'member' order by user_key")
    seed = hashlib.sha256(users.to_numpy().tobytes() + views[views["viewers"] > 0].to_numpy().tobytes()).hexdigest()
    is_common = views["viewers"] >= config.items.min_viewers
    weight = np.zeros(len(views))
    noise = key.rng("item noise", seed).normal(0, _NOISE, is_common.sum())
    # Only what passes the threshold counts, or lucky noise would make rare items popular.
    weight[is_common] = np.maximum(views.loc[is_common, "say"] / UNIT + noise - _THRESHOLD, 0)
    table = views.drop(columns="say").assign(weight=weight, is_common=is_common, is_drawable=weight > 0)
    return ItemCounts(table, seed)
