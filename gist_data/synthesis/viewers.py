"""Each item's viewers in a shard, and their say in its weight."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gist_data.engine.warehouse import Warehouse

UNIT = 1 << 20  # sums are whole numbers of 1 / UNIT, so that their order changes nothing
MOST_SAY = 0.3  # of one user in one item, so that a few users who saw little else cannot get it released
_MOST_VIEWS = 3


def count_cells(rows: pa.Table) -> tuple[NDArray, NDArray]:
    """The distinct cells in order, and how often each occurs. Small numbers sort faster."""
    is_small = (pc.max(rows["cell"]).as_py() or 0) < 1 << 31
    return np.unique(rows["cell"].cast(pa.int32() if is_small else pa.int64()).to_numpy(), return_counts=True)


def says_of(user: NDArray, views: NDArray) -> NDArray:
    """For each pair of a user and an item. A user's views, up to three an item, are scaled to length UNIT at most."""
    views = np.minimum(views, _MOST_VIEWS)
    lengths = np.sqrt(np.maximum(np.bincount(user, views * views), 1))
    return np.floor(UNIT * np.minimum(views / lengths[user], MOST_SAY))


def count_viewers(rows: pa.Table, users: pa.Table, *, items: int, first_key_after_control: int) -> pa.Table:
    """From the cells of item_viewers.sql. Only `all_viewers` counts the control, which may not shape a release."""
    cells, views = count_cells(rows)
    user = cells // (2 * items)
    place = (cells - user * (2 * items)).astype(np.intp)
    views = views * (users["user_key"].to_numpy() >= first_key_after_control)[user]
    all_viewers = np.bincount(place)
    watched = np.flatnonzero(all_viewers)
    return pa.table(
        {
            "period": (watched // items).astype(np.int8),
            "item_key": (watched % items).astype(np.int32),
            "viewers": np.bincount(place, views > 0)[watched].astype(np.int64),
            "all_viewers": all_viewers[watched],
            "say": np.bincount(place, says_of(user, views))[watched].astype(np.int64),
        }
    )


def item_totals(warehouse: Warehouse, column: str, periods: int) -> NDArray:
    """A column of `item_viewers`, by period and item key."""
    rows = warehouse.frame(f"select period, item_key, {column} from item_viewers")
    totals = np.zeros((periods, warehouse.value("select count(*) from items")), dtype=np.int64)
    totals[rows["period"], rows["item_key"]] = rows[column]
    return totals
