"""Figures for the taste, order and drift of each owner's events. Members and trial histories are measured alike.

An owner's figures follow from their own events and the public items alone. None is about any one item or pair.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.evidence import EvidenceRule, count_signals, is_positive
from gist_data.synthesis.neighbours import Neighbours

_MOST_IN_THE_OTHER_HALF = 0.15  # an interest starts or stops if no more of its positives lie in one half of the events

Figures = dict[str, NDArray]  # by name, with one value for each owner, which is NaN where they have too few events


@dataclass(frozen=True)
class Sequences:
    """Holds one entry for each event, sorted by owner, period and time."""

    owners: int
    owner: NDArray
    period: NDArray
    category: NDArray  # numbered from 0
    signal: NDArray
    session: NDArray  # a number that the events of one session share

    def only(self, rows: NDArray) -> "Sequences":
        columns = (self.owner, self.period, self.category, self.signal, self.session)
        return Sequences(self.owners, *(column[rows] for column in columns))

    @cached_property
    def window(self) -> NDArray:
        """A number for each owner and period."""
        return 2 * self.owner.astype(np.int64) + self.period

    @cached_property
    def group(self) -> NDArray:
        """A number for each window and category, counted from 0 in the order of their first events."""
        return pd.factorize(self.window * (int(self.category.max(initial=0)) + 1) + self.category)[0]

    @cached_property
    def first_of_group(self) -> NDArray:
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.group), prepend=-1))


def stable_order(groups: NDArray) -> NDArray:
    """Works as a stable argsort of small whole numbers does, in a fraction of the time."""
    return np.sort(groups.astype(np.int64) << 32 | np.arange(len(groups))) & 0xFFFFFFFF


def places_in(groups: NDArray) -> NDArray:
    """Returns how many earlier entries are in the same group."""
    return pd.Series(groups).groupby(groups, sort=False).cumcount().to_numpy()


def taste_figures(events: Sequences, rows: NDArray, items: Neighbours) -> Figures:
    """Returns how alike pairs of an owner's items are, mostly as mean cosines. `rows` gives each event's item."""
    directions = items.directions
    is_distinct = ~pd.Index(events.window * len(directions) + rows).duplicated()
    events, rows = events.only(is_distinct), rows[is_distinct]
    groups = events.only(events.first_of_group)
    is_liked = is_positive(events.signal)

    def summed(is_counted: NDArray) -> tuple[NDArray, NDArray]:
        cells = (events.group[is_counted], rows[is_counted])
        held = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), (len(groups.owner), len(directions)))
        return held @ directions, held.sum(axis=1)

    def mean(owner: NDArray, sums: NDArray, pairs: NDArray) -> NDArray:
        return _ratio(np.bincount(owner, sums, events.owners), np.bincount(owner, pairs, events.owners))

    liked, liked_count = summed(is_liked)
    skipped, skipped_count = summed(~is_liked)
    squares = _dots(liked, liked)
    # An item that lies at the very centre of its category has no direction, so its square is 0 and not 1.
    own_squares = np.bincount(events.group, is_liked * _dots(directions, directions)[rows])
    within = mean(groups.owner, squares - own_squares, liked_count * (liked_count - 1))

    in_window = sparse.csr_array(
        (np.ones(len(squares), np.float32), (groups.window, np.arange(len(squares)))), (2 * events.owners, len(squares))
    )
    with_other_categories = _dots(liked, (in_window @ liked)[groups.window]) - squares
    in_other_categories = (in_window @ liked_count)[groups.window] - liked_count

    before, after = _successive(groups.owner * (groups.category.max(initial=0) + np.int64(1)) + groups.category)
    earlier, later = (np.flatnonzero(is_liked)[side] for side in _successive(events.group[is_liked]))
    successive = mean(
        events.owner[later], _dots(directions[rows[earlier]], directions[rows[later]]), np.ones(len(later))
    )
    popularity = items.popularity[rows]
    count, total, total_square = (np.bincount(events.owner, popularity**power, events.owners) for power in range(3))
    return {
        "popularity": _ratio(total, count),
        "taste_for_popularity": _ratio(total**2 - total_square, count * (count - 1)),
        "taste": within,
        "taste_across_categories": mean(groups.owner, with_other_categories, liked_count * in_other_categories),
        "taste_in_negatives": mean(groups.owner, _dots(liked, skipped), liked_count * skipped_count),
        "taste_across_windows": mean(
            groups.owner[after], _dots(liked[before], liked[after]), liked_count[before] * liked_count[after]
        ),
        "recency": successive - within,
    }


def order_figures(events: Sequences) -> Figures:
    """Returns how much more often an event is in the category of the one before than it would be once shuffled."""
    by_chance = same_category_chances(events)
    later = 1 + np.flatnonzero(np.diff(events.window) == 0)
    excess = (events.category[later] == events.category[later - 1]) - by_chance[events.window[later]]
    opens_session = events.session[later] != events.session[later - 1]
    owner = events.owner[later]
    return {
        "runs": mean_by_owner(owner, excess, events.owners),
        "runs_across_sessions": mean_by_owner(owner[opens_session], excess[opens_session], events.owners),
    }


def same_category_chances(events: Sequences) -> NDArray:
    """Returns, by window, the chance that two of its events are in the same category."""
    sizes, lengths = np.bincount(events.group), np.bincount(events.window)
    same_pairs = np.bincount(events.window[events.first_of_group], sizes * (sizes - 1))
    return same_pairs / np.maximum(lengths * (lengths - 1), 1)


def drift_figures(events: Sequences, rule: EvidenceRule) -> Figures:
    """Returns the share of an owner's interests that start or stop, less the share that would once shuffled."""
    from scipy.stats import hypergeom  # slow to import

    interests = interests_by_half(events, rule)
    cases, case = np.unique(np.column_stack([interests.length, interests.positives]), axis=0, return_inverse=True)
    length, positives = cases.T
    few = np.floor(_MOST_IN_THE_OTHER_HALF * positives)
    by_chance = hypergeom.cdf(few, length, np.array([length // 2, length - length // 2]), positives).sum(axis=0)
    return {"drift": mean_by_owner(interests.owner, interests.starts_or_stops - by_chance[case], events.owners)}


@dataclass(frozen=True)
class InterestHalves:
    """Holds one entry for each interest. A half is the earlier or the later half of its window's events."""

    owner: NDArray
    length: NDArray  # of its window, in events
    positives: NDArray
    early_positives: NDArray

    @property
    def starts_or_stops(self) -> NDArray:
        fewer = np.minimum(self.early_positives, self.positives - self.early_positives)
        return fewer <= np.floor(_MOST_IN_THE_OTHER_HALF * self.positives)


def interests_by_half(events: Sequences, rule: EvidenceRule) -> InterestHalves:
    window = events.window[events.first_of_group]
    lengths = np.bincount(events.window)
    counts = count_signals(events.group, events.signal, len(window))
    is_interest = rule.is_interest(counts, count_signals(events.window, events.signal, len(lengths))[window])
    place = np.arange(len(events.window)) - (np.cumsum(lengths) - lengths)[events.window]
    is_liked = is_positive(events.signal)
    positives = np.bincount(events.group, is_liked).astype(np.int64)
    early = np.bincount(events.group, is_liked & (place < lengths[events.window] // 2))
    return InterestHalves(*(column[is_interest] for column in (window // 2, lengths[window], positives, early)))


def mean_by_owner(owner: NDArray, values: NDArray, owners: int) -> NDArray:
    return _ratio(np.bincount(owner, values, owners), np.bincount(owner, minlength=owners))


def _ratio(sums: NDArray, counts: NDArray) -> NDArray:
    return sums / np.where(counts > 0, counts, np.nan)


def _dots(first: NDArray, second: NDArray) -> NDArray:
    return np.einsum("ij,ij->i", first, second)


def _successive(groups: NDArray) -> tuple[NDArray, NDArray]:
    """Returns the positions of each two entries that follow each other within a group."""
    order = stable_order(groups)
    is_pair = np.diff(groups[order]) == 0
    return order[:-1][is_pair], order[1:][is_pair]
