"""Each item's viewers in a shard, and their say in its weight."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

UNIT = 1 << 20  # sums are whole numbers of 1 / UNIT, so that their order changes nothing
_MOST_VIEWS = 3


def count_cells(rows: pa.Table) -> tuple[NDArray, NDArray]:
    """The distinct cells in order, and how often each occurs. Small numbers sort faster."""
    is_small = (pc.max(rows["cell"]).as_py() or 0) < 1 << 31
    return np.unique(rows["cell"].cast(pa.int32() if is_small else pa.int64()).to_numpy(), return_counts=True)


def count_viewers(rows: pa.Table, users: pa.Table, *, items: int, first_key_after_control: int) -> pa.Table:
    """From the cells of item_viewers.sql. Only `all_viewers` counts the control, which may not shape a release.

    For `say`, a user's views, up to three an item and over both periods, are scaled to length UNIT, rounding down.
    """
    cells, views = count_cells(rows)
    user = cells // (2 * items)
    place = (cells - user * (2 * items)).astype(np.intp)
    views = np.minimum(views, _MOST_VIEWS) * (users["user_key"].to_numpy() >= first_key_after_control)[user]
    lengths = np.sqrt(np.maximum(np.bincount(user, views * views), 1))
    all_viewers = np.bincount(place)
    watched = np.flatnonzero(all_viewers)
    return pa.table(
        {
            "period": (watched // items).astype(np.int8),
            "item_key": (watched % items).astype(np.int32),
            "viewers": np.bincount(place, views > 0)[watched].astype(np.int64),
            "all_viewers": all_viewers[watched],
            "say": np.bincount(place, np.floor(UNIT * views / lengths[user]))[watched].astype(np.int64),
        }
    )
