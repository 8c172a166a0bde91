"""Each user as shares over categories and signals, so that a heavy user weighs as much as a light one."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import bdtrc

from gist_data.engine.warehouse import Warehouse
from gist_data.evidence import SIGNALS, positives
from gist_data.synthesis.statistics import LIKED, SHUNNED, STRAY

_FOCUS_SIGNIFICANCE = 0.01
_FOCUS_LIFT = 2
_BACKGROUND_PASSES = 3
MAX_SAMPLED_EVENTS = 5_000


@dataclass(frozen=True)
class Profiles:
    """One entry a user and category, sorted by user. `user` and `category` index `user_keys` and `category_ids`."""

    user_keys: NDArray
    category_ids: NDArray
    user: NDArray
    category: NDArray
    counts: NDArray

    @cached_property
    def lengths(self) -> NDArray:
        return np.bincount(self.user, self.counts.sum(axis=1))

    @cached_property
    def shares(self) -> NDArray:
        return np.divide(self.counts, self.lengths.astype(np.float32)[self.user, None], dtype=np.float32)

    @cached_property
    def roles(self) -> NDArray:
        """A category is a focus, liked or shunned, when it holds far more of a user's events than strays would."""
        liked = positives(self.counts)
        is_liked, is_shunned = self._stands_out(liked), self._stands_out(self.counts.sum(axis=1) - liked)
        usual_share = (np.bincount(self.user, liked) / self.lengths)[self.user]
        leans_positive = liked >= np.minimum(usual_share, 0.5) * self.counts.sum(axis=1)
        return np.select([is_liked & (leans_positive | ~is_shunned), is_shunned], [LIKED, SHUNNED], STRAY).astype(
            np.int8
        )

    @cached_property
    def cells(self) -> NDArray:
        """Role and category in one number."""
        return self.roles.astype(np.int32) * len(self.category_ids) + self.category

    def digest(self) -> str:
        hashed = hashlib.sha256()
        for array in (self.user_keys, self.category_ids, self.user, self.category, self.counts.T):
            hashed.update(np.ascontiguousarray(array).data)
        return hashed.hexdigest()

    def taste_matrix(self) -> sparse.csr_array:
        """One row a user: the roots of their positive and their negative shares, whose distance is Hellinger's."""
        liked = positives(self.shares)
        halves = [liked, 0.5 * np.maximum(self.shares.sum(axis=1) - liked, 0)]  # likes say more than skips do
        columns = np.column_stack([2 * self.category, 2 * self.category + 1]).ravel()
        starts = 2 * np.searchsorted(self.user, np.arange(len(self.user_keys) + 1)).astype(np.int32)
        shape = (len(self.user_keys), 2 * len(self.category_ids))
        return sparse.csr_array((np.sqrt(np.column_stack(halves)).ravel(), columns, starts), shape)

    def _stands_out(self, events: NDArray) -> NDArray:
        width, totals = len(self.category_ids), np.bincount(self.user, events).astype(np.int32)[self.user]
        shares = events / np.maximum(totals, 1)
        everyone, rows = np.bincount(self.category, shares, width), np.flatnonzero(events >= 2)
        foci = rows[:0]
        for _ in range(_BACKGROUND_PASSES):  # each pass measures the background without the last one's foci
            background = np.maximum(everyone - np.bincount(self.category[foci], shares[foci], width), 0) + 1e-3
            expected = background / background.sum()
            foci = rows[shares[rows] >= _FOCUS_LIFT * expected[self.category[rows]]]
            foci = foci[_is_unlikely(events[foci], totals[foci], self.category[foci], expected)]
        stands_out = np.zeros(len(events), dtype=bool)
        stands_out[foci] = True
        return stands_out


def _is_unlikely(events: NDArray, totals: NDArray, category: NDArray, chances: NDArray) -> NDArray:
    """The binomial test is slow, and many entries ask the same question."""
    sizes = len(chances), int(totals.max(initial=0)) + 1, int(events.max(initial=0)) + 1
    asked, questions = pd.factorize(np.ravel_multi_index((category, totals, events), sizes))
    category, totals, events = np.unravel_index(questions, sizes)
    return (bdtrc(events - 1, totals, chances[category]) < _FOCUS_SIGNIFICANCE)[asked]


def member_segments(warehouse: Warehouse) -> NDArray:
    """In the order of `member_profiles`; '' where the config has no segments."""
    query = "select coalesce(segment, '') from participants where panel = 'member' order by user_key"
    return warehouse.arrow(query)[0].to_numpy()


def member_profiles(warehouse: Warehouse, period: int) -> Profiles:
    def column(name: str) -> NDArray:
        """One at a time, for memory's sake. The table is stored in order of user and category."""
        return warehouse.arrow(f"select {name} from profiles where period = $period", period=period)[0].to_numpy()

    keys = column("user_key")
    opens_user = np.diff(keys, prepend=-1) != 0
    category_ids = warehouse.arrow("select distinct category_id from item_pools order by all")["category_id"].to_numpy()
    return Profiles(
        user_keys=keys[opens_user],
        category_ids=category_ids,
        user=np.cumsum(opens_user, dtype=np.int32) - 1,
        category=pd.Index(category_ids).get_indexer(column("category_id")).astype(np.int32),
        counts=np.array(list(map(column, SIGNALS))).T,  # sums over the signals are fast with each one's counts together
    )
