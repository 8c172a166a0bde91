"""One read of a shard: each user's window, each item's viewers in it, and a checksum of its events."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gist_data.config import Engine
from gist_data.engine.shard_files import UserEvents, open_events, read_shard
from gist_data.engine.warehouse import scratch_database, statement
from gist_data.storage.files import digest
from gist_data.synthesis.viewers import clipped_views_of, count_cells

_USER_COLUMNS = ("user_key", "start_us", "cutoff_us", "end_us", "events", "next_events")
_ITEM_COLUMNS = ("viewers", "all_viewers", "clipped_views")  # only `all_viewers` includes the control


@dataclass
class WindowTotals:
    """Whole numbers, so that the order in which users are added changes nothing."""

    by_item: NDArray  # by _ITEM_COLUMNS, and then by period and item in one number
    events: Counter[str]  # by panel
    checksums: Counter[str]

    @classmethod
    def of_nobody(cls, periods_times_items: int) -> "WindowTotals":
        return cls(np.zeros((len(_ITEM_COLUMNS), periods_times_items), dtype=np.int64), Counter(), Counter())

    def add(self, other: "WindowTotals") -> None:
        self.by_item += other.by_item
        self.events += other.events
        self.checksums += other.checksums

    def item_viewers(self, items: int) -> pa.Table:
        watched = np.flatnonzero(self.by_item.any(axis=0))
        keys = {"period": (watched // items).astype(np.int8), "item_key": (watched % items).astype(np.int32)}
        return pa.table(keys | dict(zip(_ITEM_COLUMNS, self.by_item[:, watched], strict=True)))

    def digests(self) -> dict[str, str]:
        return {panel: digest([self.events[panel], self.checksums[panel]]) for panel in ("member", "control")}


@dataclass(frozen=True, kw_only=True)
class WindowScan:
    start_us: int | None  # None gives each user their own busiest window. A log with no times lies just after 0.
    length_us: int
    periods: int
    items: int
    first_key_after_control: int
    engine: Engine
    scratch: Path | None

    def __call__(self, shard: str) -> tuple[pa.Table, WindowTotals]:
        """Returns one row for each user with an event in any period, and the totals of those events."""
        own_starts = self._busiest_starts(shard) if self.start_us is None else None
        users = [np.empty((len(_USER_COLUMNS), 0), dtype=np.int64)]
        totals = WindowTotals.of_nobody(self.periods * self.items)
        for events in read_shard(shard):
            keys = events.user_keys
            start = np.full(len(keys), self.start_us) if own_starts is None else own_starts[keys].to_numpy()
            period = (events.time_us - start[events.user]) // self.length_us
            is_inside = (period >= 0) & (period < self.periods)
            if not is_inside.all():
                events, period = events.only(is_inside), period[is_inside]
            counts = np.bincount(2 * events.user + period, minlength=2 * len(keys)).reshape(-1, 2).T
            columns = np.stack([keys, start, start + self.length_us, start + self.periods * self.length_us, *counts])
            users.append(columns[:, counts.any(axis=0)])
            self._add_viewers(totals, events, period)
            self._add_checksums(totals, events)
        return pa.table(list(np.concatenate(users, axis=1)), names=_USER_COLUMNS), totals

    def _busiest_starts(self, shard: str) -> pd.Series:
        with scratch_database(self.engine, shard, within=self.scratch) as (database, _):
            open_events(database, shard)
            starts = database.frame(statement("synthesis/busiest_windows"), last_us=self.length_us - 1)
        return starts.set_index("user_key")["start_us"]

    def _add_viewers(self, totals: WindowTotals, events: UserEvents, period: NDArray) -> None:
        width = self.periods * self.items
        cells, views = count_cells(events.user * width + period * self.items + events.item_key)
        user = (cells // width).astype(np.intp)
        period_and_item = cells - user * width
        views *= (events.user_keys >= self.first_key_after_control)[user]
        viewers, all_viewers, clipped_views = totals.by_item
        np.add.at(viewers, period_and_item, np.minimum(views, 1))
        np.add.at(all_viewers, period_and_item, 1)
        np.add.at(clipped_views, period_and_item, clipped_views_of(user, views).astype(np.int64))

    def _add_checksums(self, totals: WindowTotals, events: UserEvents) -> None:
        """Stored fits are recognised by this sum, so a change to it would spend their privacy budget again."""
        mixed = (events.user_keys % 2147483647 * 1103515245)[events.user]
        mixed += _remainder(events.time_us, 2147483629) * 1664525
        mixed += (events.item_key * np.int64(4) + events.signal) * 69069
        squares = _remainder(mixed, 2147483587) ** 2
        is_member = (events.user_keys >= self.first_key_after_control)[events.user]
        for panel, of_panel in (("member", squares[is_member]), ("control", squares[~is_member])):
            totals.events[panel] += len(of_panel)
            # In two halves, since the whole sum would overflow.
            totals.checksums[panel] += (int((of_panel >> 32).sum()) << 32) + int((of_panel & 0xFFFFFFFF).sum())


def _remainder(numbers: NDArray, divisor: int) -> NDArray:
    """NumPy divides by a constant several times faster than it takes a remainder."""
    return numbers - numbers // divisor * divisor
