"""A shard's Parquet file. Each row group holds whole users, so that work on users needs one group at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import duckdb
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gist_data.engine.warehouse import Warehouse, damaged, literal
from gist_data.errors import GistError

# Samples of users are taken by a key's remainder by this, which is independent of the panel. Users are stored in
# that order, so a sample lies in the first few groups.
SAMPLE_RANGE = 1_000_000_007
_ROWS_A_GROUP = 120_000  # few enough to stay in a core's cache
_EVENT_COLUMNS = {"item_key": pa.int32(), "time_us": pa.int64(), "signal": pa.int8()}
_COMPRESSION = {"user_key": "lz4", "item_key": "none", "time_us": "none", "signal": "lz4"}  # where it saves time
_SCHEMA = pa.schema(
    pa.field(name, kind, nullable=False) for name, kind in {"user_key": pa.int64(), **_EVENT_COLUMNS}.items()
)
_WINDOW_SCHEMA = _SCHEMA.append(pa.field("user_row", pa.int64())).append(pa.field("period", pa.int8()))


@dataclass(frozen=True)
class UserEvents:
    """Some users, and all their events."""

    user_keys: NDArray
    user: NDArray  # by event, as are the rest: a position in `user_keys`
    item_key: NDArray
    time_us: NDArray
    signal: NDArray

    def only(self, is_kept: NDArray) -> "UserEvents":
        columns = (self.user, self.item_key, self.time_us, self.signal)
        return UserEvents(self.user_keys, *(column[is_kept] for column in columns))


def write_shard(url: str, user_keys: NDArray, user: NDArray, events: pa.Table) -> None:
    """`user` gives each event's position in `user_keys`."""
    in_order = np.argsort(user_keys % SAMPLE_RANGE)
    place = np.argsort(in_order).astype(np.min_scalar_type(len(in_order)))[user]  # small numbers sort fastest
    rows = np.argsort(place, kind="stable")
    lengths = np.bincount(user, minlength=len(user_keys))[in_order]
    starts = np.concatenate([[0], np.cumsum(lengths)])
    cuts = np.unique([*np.searchsorted(starts, np.arange(0, len(rows), _ROWS_A_GROUP)), len(lengths)])
    columns = [events[name].to_numpy() for name in _EVENT_COLUMNS]
    filesystem, path = fsspec.url_to_fs(url)
    with (
        filesystem.open(path, "wb") as file,
        pq.ParquetWriter(
            file, _SCHEMA, use_dictionary=False, compression=_COMPRESSION, write_statistics=False
        ) as writer,
    ):
        for first, last in pairwise(cuts):
            group = rows[starts[first] : starts[last]]
            if len(group):
                keys = np.repeat(user_keys[in_order[first:last]], lengths[first:last])
                writer.write_table(pa.table([keys, *(column[group] for column in columns)], _SCHEMA), len(group))


def read_shard(url: str, is_wanted: Callable[[NDArray], NDArray] | None = None) -> Iterator[UserEvents]:
    """Yields each group in which `is_wanted` marks any of the users' keys. Of the others, only the keys are read."""
    filesystem, path = fsspec.url_to_fs(url)
    filesystem.invalidate_cache()
    try:
        with filesystem.open(path, "rb", cache_type="none") as file, pq.ParquetFile(file, pre_buffer=False) as shard:
            for group in range(shard.num_row_groups):
                keys = shard.read_row_group(group, ["user_key"], use_threads=False)[0].to_numpy()
                starts = np.concatenate([[0], 1 + np.flatnonzero(keys[1:] != keys[:-1])])
                if is_wanted is None or is_wanted(keys[starts]).any():
                    events = shard.read_row_group(group, list(_EVENT_COLUMNS), use_threads=False)
                    user = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
                    yield UserEvents(keys[starts], user, *(column.to_numpy() for column in events.columns))
    except (OSError, pa.ArrowInvalid):
        raise _unreadable(url) from None


def open_events(database: Warehouse, url: str) -> None:
    """Shows the shard to SQL, as the view `events`."""
    try:
        database.rows(f"create view events as from read_parquet({literal(url)}, hive_partitioning = 0)")
    except duckdb.Error:
        raise _unreadable(url) from None


def window_events(url: str, users: pa.Table) -> pa.Table:
    """Returns these users' events in their window (period 0) and in the next one (period 1).

    `users` has `user_key`, `start_us`, `cutoff_us` and `end_us`. An event's `user_row` is its user's position there.
    """
    keys, start, cutoff, end = (users[name].to_numpy() for name in ("user_key", "start_us", "cutoff_us", "end_us"))
    row_of = pd.Index(keys).get_indexer
    parts = [_WINDOW_SCHEMA.empty_table()]
    for events in read_shard(url, lambda user_keys: row_of(user_keys) >= 0):
        row, time = row_of(events.user_keys)[events.user], events.time_us
        kept = np.flatnonzero((row >= 0) & (time >= start[row]) & (time < end[row]))
        row, time = row[kept], time[kept]
        period = (time >= cutoff[row]).astype(np.int8)
        parts.append(
            pa.table([keys[row], events.item_key[kept], time, events.signal[kept], row, period], _WINDOW_SCHEMA)
        )
    return pa.concat_tables(parts)


def _unreadable(url: str) -> GistError:
    return GistError(f"{damaged(url)} With Dask, every worker must reach engine.shared.")
