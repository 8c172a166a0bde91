"""What each member brings to the queries. A member's values follow from their own events, and nobody else's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.config import Config
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse
from gist_data.evidence import SIGNALS, UNASSIGNED, EvidenceRule
from gist_data.synthesis.fit.profiles import Profiles, member_profiles
from gist_data.synthesis.statistics import GAP_EDGES, LIKED, ROLES, SESSION_BREAK, SHUNNED, STRAY
from gist_data.synthesis.windows import panel_users, periods


@dataclass(frozen=True)
class MemberWindow:
    """The members in one period. Every matrix and every trait has a row for each."""

    profiles: Profiles
    rule: EvidenceRule
    times: dict[str, sparse.csr_array]  # counts by bin, for each kind of user_times.sql

    @cached_property
    def signal_counts(self) -> NDArray:
        return self.matrix(self.profiles.counts, np.arange(len(SIGNALS)), len(SIGNALS)).toarray()

    @cached_property
    def roles(self) -> NDArray:
        """By the oracle's rule, which unlike `Profiles.roles` compares a user with nobody."""
        own, totals = self.profiles, self.signal_counts[self.profiles.user].astype(np.int64)
        is_liked = self.rule.is_interest(own.counts, totals) & (own.category_ids[own.category] != UNASSIGNED)
        return np.select([is_liked, self.rule.is_disliked(own.counts, totals)], [LIKED, SHUNNED], STRAY)

    def holds(self, role: int) -> sparse.csr_array:
        """1 where a member has a category in this role."""
        return self.matrix(self.roles == role, self.profiles.category, len(self.profiles.category_ids))

    def category_shares(self) -> sparse.csr_array:
        """Of a member's events, by role and category."""
        width = len(self.profiles.category_ids)
        cells = self.roles * width + self.profiles.category
        return self.matrix(self.profiles.shares.sum(axis=1), cells, len(ROLES) * width)

    def signal_shares(self, group: NDArray, groups: int) -> sparse.csr_array:
        """Of a member's events, by the member's group, role and signal."""
        first = (group[self.profiles.user] * len(ROLES) + self.roles) * len(SIGNALS)
        cells = first[:, None] + np.arange(len(SIGNALS))
        return self.matrix(self.profiles.shares, cells, groups * len(ROLES) * len(SIGNALS))

    @cached_property
    def traits(self) -> dict[str, NDArray]:
        return {
            "events": self.profiles.lengths,
            "likes": self.holds(LIKED).sum(axis=1),
            "dislikes": self.holds(SHUNNED).sum(axis=1),
            "active_days": (self.times["days"] > 0).sum(axis=1),
            "sessions": self.times["sessions"].sum(axis=1),
        }

    @property
    def repeat_share(self) -> NDArray:
        return 1 - self.times["items"].sum(axis=1) / self.times["hours"].sum(axis=1)

    @property
    def same_signal_chance(self) -> NDArray:
        """That two of a member's events have one signal."""
        counts, events = self.signal_counts, self.profiles.lengths
        return (counts * (counts - 1)).sum(axis=1) / np.maximum(events * (events - 1), 1)

    def matrix(self, values: NDArray, columns: NDArray, width: int) -> sparse.csr_array:
        """Sums by member and column. `values` has a row for each entry of the profiles."""
        users = self.profiles.user.reshape(-1, *[1] * (values.ndim - 1))
        places = tuple(np.broadcast_to(own, values.shape).ravel() for own in (users, columns))
        return sparse.csr_array((values.ravel().astype(float), places), (len(self.profiles.user_keys), width))


def read_members(warehouse: Warehouse, workers: Workers, shards: range, config: Config) -> list[MemberWindow]:
    users = panel_users(warehouse, "user_key in (select user_key from participants where panel = 'member')")
    counts = workers.query("synthesis/user_times", shards, users=users, session_break=SESSION_BREAK).to_pandas()
    widths = {"days": config.window.days, "hours": 24, "gaps": len(GAP_EDGES) - 1, "sessions": 1, "items": 1}

    def window(period: int) -> MemberWindow:
        profiles = member_profiles(warehouse, period)
        own = counts[counts["period"] == period]
        times = {kind: _by_bin(own[own["kind"] == kind], profiles.user_keys, width) for kind, width in widths.items()}
        return MemberWindow(profiles, config.oracle, times)

    return list(map(window, range(periods(config))))


def _by_bin(counts: pd.DataFrame, user_keys: NDArray, width: int) -> sparse.csr_array:
    places = np.searchsorted(user_keys, counts["user_key"]), np.minimum(counts["bin"], width - 1)
    return sparse.csr_array((counts["count"].astype(float), places), (len(user_keys), width))
