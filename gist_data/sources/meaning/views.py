"""One view is one event. Of a user's rows on an item, those that are repeated or taken back leave their final state."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gist_data.config.sources import Events
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.evidence import SIGNALS
from gist_data.sources.meaning.mapping import undo_actions

_COLUMNS = ["user_number", "item_key", "time_us", "signal"]
_ODD = 0x61C8864680B583EB  # spreads an item's number over 64 bits
_LONGEST_VIEW_SECONDS = 1_800  # where events.view_gap does not say
_FEWEST_ROWS = 10
_SIEVE_SIZE = 1 << 20


@dataclass(frozen=True)
class RowsOfOneView:
    view_rows: int
    rows_that_go_on: int
    long_gap_seconds: float | None

    @classmethod
    def count(cls, database: Warehouse, sampled_rows: pa.Table, *, has_actions: bool) -> "RowsOfOneView":
        """Counts from all the rows of some users, which have `user_id`, `item_id`, `time_us` and `signal`."""
        query = statement("sources/rows_of_one_view")
        return cls(*database.rows(query, sampled_rows=sampled_rows, has_actions=has_actions)[0])

    def are_more_than(self, share: float) -> bool:
        return self.rows_that_go_on >= max(_FEWEST_ROWS, share * self.view_rows)


def final_events(
    database: Warehouse, rows: pa.Table, settings: Events, until_us: int | None
) -> tuple[pa.Table, Counter[str]]:
    """Returns the events, and how many rows were dropped for each reason.

    Rows with no signal must be given too, since one may be a view's last. Rows from `until_us` on lie after the
    window. They change no other row, or the window's events would depend on how much of the log was read.
    """
    dropped, events = Counter[str](), rows.select(_COLUMNS)
    may_change = _may_change(rows, settings)
    if until_us is not None:
        may_change &= rows["time_us"].to_numpy() < until_us
    if may_change.any():
        actions = undo_actions(settings)
        pairs = {(undoing.lower(), action.lower()) for undoing, undone in settings.undo.items() for action in undone}
        undoings = pd.DataFrame(
            [tuple(map(actions.index, pair)) for pair in pairs],
            columns=["undoing_action", "undone_action"],
            dtype="int16",
        )
        views = database.arrow(
            statement("sources/events"),
            repeats=rows.filter(may_change),
            undoings=undoings,
            view_gap_us=(settings.view_gap or 0) * 10**6,
            longest_view_us=(settings.view_gap or _LONGEST_VIEW_SECONDS) * 10**6,
            has_actions=bool(settings.action),
        )
        standing = pc.sum(views["row_count"], min_count=0).as_py()
        dropped["taken_back"] = int(may_change.sum()) - standing
        dropped["same_view" if settings.view_gap else "duplicate"] = standing - len(views)
        events = pa.concat_tables([events.filter(~may_change), views.select(_COLUMNS).cast(events.schema)])
    dropped["no_signal"] = events["signal"].null_count
    if dropped["no_signal"]:
        events = events.filter(events["signal"].is_valid())
    return events, dropped


def _may_change(rows: pa.Table, settings: Events) -> NDArray:
    """Marks the rows that another row could change.

    It goes by hashes, since grouping all rows would take longer than reading the log.
    """
    user, item, time, signal = (rows[name].fill_null(-1).to_numpy() for name in _COLUMNS)
    pairs = item * np.int64(_ODD) + user
    keys = pairs if settings.view_gap else pairs + time
    ordered = np.sort(keys)
    is_repeated = _is_among(keys, ordered[1:][ordered[1:] == ordered[:-1]])

    liked, disliked = (pairs[signal == SIGNALS.index(name)] for name in ("explicit_positive", "explicit_negative"))
    contested = [liked[_is_among(liked, disliked)]]
    if undoing := [undo_actions(settings).index(name.lower()) for name in settings.undo]:
        contested.append(pairs[np.isin(rows["undo_action"].fill_null(-1).to_numpy(), undoing)])
    return is_repeated | _is_among(pairs, np.concatenate(contested))


def _is_among(numbers: NDArray, few: NDArray) -> NDArray:
    """Works as np.isin does. Most numbers are ruled out by their low bits, which is several times faster."""
    if not len(few):
        return np.zeros(len(numbers), dtype=bool)
    sieve = np.zeros(_SIEVE_SIZE, dtype=bool)
    sieve[few & (_SIEVE_SIZE - 1)] = True
    is_among = sieve[numbers & (_SIEVE_SIZE - 1)]
    is_among[is_among] = pd.Index(numbers[is_among]).isin(few)
    return is_among
