"""Each item's viewers in a shard, and their clipped views, which make its weight."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gist_data.engine.warehouse import Warehouse

UNIT = 1 << 20  # sums are whole numbers of 1 / UNIT, so that their order changes nothing
MOST_FROM_ONE_USER = (
    0.3  # caps what one user adds to one item, so that a few users who saw little else cannot get it released
)
_MOST_VIEWS = 3


def count_cells(rows: pa.Table) -> tuple[NDArray, NDArray]:
    """Returns the distinct cells in order, and how often each occurs. They sort faster as 32-bit numbers."""
    is_small = (pc.max(rows["cell"]).as_py() or 0) < 1 << 31
    return np.unique(rows["cell"].cast(pa.int32() if is_small else pa.int64()).to_numpy(), return_counts=True)


def clipped_views_of(user: NDArray, views: NDArray) -> NDArray:
    """Returns what each user adds to each of their items. Their views, up to three an item, are clipped to UNIT."""
    views = np.minimum(views, _MOST_VIEWS)
    lengths = np.sqrt(np.maximum(np.bincount(user, views * views), 1))
    return np.floor(UNIT * np.minimum(views / lengths[user], MOST_FROM_ONE_USER))


def count_viewers(rows: pa.Table, users: pa.Table, *, items: int, first_key_after_control: int) -> pa.Table:
    """Counts the cells of item_viewers.sql. Only `all_viewers` includes the control, which may not shape a release."""
    cells, views = count_cells(rows)
    user = cells // (2 * items)
    period_and_item = (cells - user * (2 * items)).astype(np.intp)
    is_outside_control = users["user_key"].to_numpy() >= first_key_after_control
    views = views * is_outside_control[user]
    all_viewers = np.bincount(period_and_item)
    watched = np.flatnonzero(all_viewers)
    return pa.table(
        {
            "period": (watched // items).astype(np.int8),
            "item_key": (watched % items).astype(np.int32),
            "viewers": np.bincount(period_and_item, views > 0)[watched].astype(np.int64),
            "all_viewers": all_viewers[watched],
            "clipped_views": np.bincount(period_and_item, clipped_views_of(user, views))[watched].astype(np.int64),
        }
    )


def item_totals(warehouse: Warehouse, column: str, periods: int) -> NDArray:
    """Returns a column of `item_viewers`, by period and item key."""
    rows = warehouse.frame(f"select period, item_key, {column} from item_viewers")
    totals = np.zeros((periods, warehouse.value("select count(*) from items")), dtype=np.int64)
    totals[rows["period"], rows["item_key"]] = rows[column]
    return totals
