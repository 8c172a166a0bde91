"""Each item's viewers, and their clipped views, which make its weight."""

import numpy as np
from numpy.typing import NDArray

from gist_data.engine.warehouse import Warehouse

UNIT = 1 << 20  # sums are whole numbers of 1 / UNIT, so that their order changes nothing
# Caps what one user adds to one item, so that a few users who saw little else cannot get it released.
MOST_FROM_ONE_USER = 0.3
_MOST_VIEWS = 3


def count_cells(cells: NDArray) -> tuple[NDArray, NDArray]:
    """Returns the distinct cells in order, and how often each occurs. They sort faster as 32-bit numbers."""
    return np.unique(cells.astype(np.int32) if cells.max(initial=0) < 1 << 31 else cells, return_counts=True)


def clipped_views_of(user: NDArray, views: NDArray) -> NDArray:
    """Returns what each user adds to each of their items. Their views, up to three an item, are clipped to UNIT."""
    views = np.minimum(views, _MOST_VIEWS)
    lengths = np.sqrt(np.maximum(np.bincount(user, views * views), 1))
    return np.floor(UNIT * np.minimum(views / lengths[user], MOST_FROM_ONE_USER))


def item_totals(warehouse: Warehouse, column: str, periods: int) -> NDArray:
    """Returns a column of `item_viewers`, by period and item key."""
    rows = warehouse.frame(f"select period, item_key, {column} from item_viewers")
    totals = np.zeros((periods, warehouse.value("select count(*) from items")), dtype=np.int64)
    totals[rows["period"], rows["item_key"]] = rows[column]
    return totals
