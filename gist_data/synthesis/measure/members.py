"""What each member brings to the sums. A member's row follows from their own events, and nobody else's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from gist_data.config import Config
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import MICROSECONDS_A_DAY, Warehouse
from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.synthesis.model import DAY, GAP_EDGES, HOUR, LIKED, ROLES, SESSION_BREAK, SHUNNED, STRAY
from gist_data.synthesis.sequences import Figures
from gist_data.synthesis.windows import panel_users, periods

TIMES = ("days", "hours", "gaps")
_KINDS = (*TIMES, "sessions", "items")
_LOW_BITS = (1 << 32) - 1  # of a number whose high bits say which user and period


@dataclass(frozen=True)
class MemberWindow:
    """Describes the members in one period. Every matrix and every trait has one row for each member."""

    likes: sparse.csr_array  # 1 where the oracle's rule finds an interest, by category
    category_shares: sparse.csr_array  # of a member's events, by role and category
    signal_shares: NDArray  # of a member's events, by role and signal
    time_shares: sparse.csr_array  # of days, then of hours, then of gaps
    traits: dict[str, NDArray]
    repeat_share: NDArray
    same_signal_chance: NDArray  # the chance that two of a member's events have the same signal

    def only(self, rows: NDArray) -> "MemberWindow":
        columns = {name: values[rows] for name, values in vars(self).items() if name != "traits"}
        return MemberWindow(traits={name: values[rows] for name, values in self.traits.items()}, **columns)


@dataclass(frozen=True)
class Members:
    user_keys: NDArray  # in order
    segments: NDArray  # '' for none
    category_ids: NDArray
    windows: list[MemberWindow]
    sequence_figures: Figures

    def only(self, rows: NDArray) -> "Members":
        windows = [window.only(rows) for window in self.windows]
        figures = {name: values[rows] for name, values in self.sequence_figures.items()}
        return Members(self.user_keys[rows], self.segments[rows], self.category_ids, windows, figures)


def read_members(warehouse: Warehouse, workers: Workers, shards: range, config: Config) -> Members:
    listed = warehouse.frame("select user_key, segment from participants where panel = 'member' order by user_key")
    user_keys = listed["user_key"].to_numpy()
    category_ids = warehouse.arrow("select distinct category_id from item_pools order by all")[0].to_numpy()
    users = panel_users(warehouse, "user_key in (select user_key from participants where panel = 'member')")
    timed = workers.read_windows(users, shards, _count_times, label="Times").to_pandas()
    widths = {"days": config.window.days, "hours": 24, "gaps": len(GAP_EDGES) - 1, "sessions": 1, "items": 1}

    def window(period: int) -> MemberWindow:
        period_times = timed[timed["period"] == period]
        times = {
            kind: _by_bin(period_times[period_times["kind"] == _KINDS.index(kind)], user_keys, width)
            for kind, width in widths.items()
        }
        profiles = warehouse.frame("from profiles where period = $period order by user_key, category_id", period=period)
        return member_window(
            np.searchsorted(user_keys, profiles["user_key"]),
            np.searchsorted(category_ids, profiles["category_id"]),
            profiles[list(SIGNALS)].to_numpy(),
            times,
            categories=len(category_ids),
            rule=config.oracle,
        )

    windows = [window(period) for period in range(periods(config))]
    figures = warehouse.frame("from member_figures").set_index("user_key").reindex(user_keys)
    by_name = {str(name): values.to_numpy() for name, values in figures.items()}
    return Members(user_keys, listed["segment"].to_numpy(), category_ids, windows, by_name)


def member_window(
    user: NDArray,
    category: NDArray,
    counts: NDArray,
    times: dict[str, sparse.csr_array],
    *,
    categories: int,
    rule: EvidenceRule,
) -> MemberWindow:
    """Builds the window from one entry for each member and category, with its `counts` by signal.

    Each matrix in `times` is by member and bin.
    """
    members = times["days"].shape[0]

    def summed(values: NDArray, columns: NDArray, width: int) -> sparse.csr_array:
        return sparse.csr_array((values.astype(float), (user, columns)), (members, width))

    totals = np.column_stack([np.bincount(user, signal_counts) for signal_counts in counts.T]).astype(np.int64)
    events = totals.sum(axis=1)
    is_liked = rule.is_interest(counts, totals[user])
    is_disliked = rule.is_disliked(counts, totals[user])
    roles = np.select([is_liked, is_disliked], [LIKED, SHUNNED], STRAY)
    shares = counts / events[user, None]
    time_shares = [sparse.diags_array(1 / np.maximum(times[kind].sum(axis=1), 1)) @ times[kind] for kind in TIMES]
    return MemberWindow(
        likes=summed(is_liked, category, categories),
        category_shares=summed(shares.sum(axis=1), roles * categories + category, len(ROLES) * categories),
        signal_shares=np.stack(
            [summed(signal_share, roles, len(ROLES)).toarray() for signal_share in shares.T], axis=2
        ),
        time_shares=sparse.hstack(time_shares, format="csr"),
        traits={
            "events": events,
            "likes": np.bincount(user, is_liked).astype(np.int64),
            "dislikes": np.bincount(user, roles == SHUNNED).astype(np.int64),
            "active_days": (times["days"] > 0).sum(axis=1),
            "sessions": times["sessions"].sum(axis=1),
        },
        repeat_share=1 - times["items"].sum(axis=1) / times["hours"].sum(axis=1),
        same_signal_chance=(totals * (totals - 1)).sum(axis=1) / np.maximum(events * (events - 1), 1),
    )


def _count_times(rows: pa.Table, users: pa.Table) -> pa.Table:
    """Returns one row for each user, period, kind and bin, with a count. Sessions and items have only the bin 0."""
    number = 2 * rows["user_row"].to_numpy() + rows["period"].to_numpy()
    starts = np.column_stack([users["start_us"], users["cutoff_us"]]).ravel()
    midnights = starts // MICROSECONDS_A_DAY * DAY  # that open each window
    window = number << 32
    timed = np.sort(window | rows["time_us"].to_numpy() // 10**6 - midnights[number])
    items = np.sort(window | rows["item_key"].to_numpy())
    window, second = timed & ~_LOW_BITS, timed & _LOW_BITS
    gap = np.diff(timed, prepend=-DAY)
    is_in_session = gap <= SESSION_BREAK
    cells_by_kind = (
        window | second // DAY,
        window | second % DAY // HOUR,
        (window | np.searchsorted(GAP_EDGES, gap, "right") - 1)[is_in_session],
        window[~is_in_session],
        window[np.diff(items, prepend=-1) != 0],
    )
    parts = []
    for kind, cells in enumerate(cells_by_kind):
        distinct, counts = np.unique(cells, return_counts=True)
        user, period = np.divmod(distinct >> 32, 2)
        columns = {"period": period, "kind": np.full(len(user), kind), "bin": distinct & _LOW_BITS, "count": counts}
        small = {name: values.astype(np.int32) for name, values in columns.items()}
        parts.append(pa.table({"user_key": users["user_key"].take(user), **small}))
    return pa.concat_tables(parts)


def _by_bin(counts: pd.DataFrame, user_keys: NDArray, width: int) -> sparse.csr_array:
    rows = np.searchsorted(user_keys, counts["user_key"])
    columns = np.minimum(counts["bin"], width - 1)
    return sparse.csr_array((counts["count"].astype(float), (rows, columns)), (len(user_keys), width))
