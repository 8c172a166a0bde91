"""Some users' events in their windows, up to a limit for each."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from gist_data.engine.shards import Workers

_SCRAMBLE = 100_003


def bounded_events(workers: Workers, users: pa.Table, shards: Sequence[int], *, most: int) -> pa.Table:
    """Returns `user_key`, `period`, `item_key`, `time_us` and `signal`, for up to `most` events a user and period."""
    return workers.read_windows(users, shards, partial(_thinned, most=most), label="Sampled events")


def _thinned(rows: pa.Table, users: pa.Table, *, most: int) -> pa.Table:
    """The limit thins a bot evenly over its window, by a scrambled order of its events."""
    window = 2 * rows["user_row"].to_numpy() + rows["period"].to_numpy()
    events = rows.select(["user_key", "period", "item_key", "time_us", "signal"])
    is_kept = np.bincount(window)[window] <= most
    if is_kept.all():
        return events
    heavy = np.flatnonzero(~is_kept)
    time, item = (rows[name].to_numpy()[heavy] for name in ("time_us", "item_key"))
    heavy = heavy[np.lexsort((item, time, (time // 1_000 + item) % _SCRAMBLE, window[heavy]))]
    place = np.arange(len(heavy)) - np.searchsorted(window[heavy], window[heavy])
    is_kept[heavy[place < most]] = True
    return events.filter(is_kept)
