"""An item for each event, by weight within its category."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.evidence import UNASSIGNED, EvidenceRule

_REDRAWS = 6


@dataclass(frozen=True)
class Pool:
    """The items that one period's events may be drawn from, sorted by category."""

    category_ids: NDArray
    item_keys: NDArray
    weights: NDArray

    def sizes(self, category_ids: NDArray) -> NDArray:
        return np.searchsorted(self.category_ids, category_ids, "right") - np.searchsorted(
            self.category_ids, category_ids
        )


def pools_of(weights: NDArray, category_ids: NDArray, rule: EvidenceRule) -> list[Pool]:
    """`weights` is by period and item. A category with too few items to show an interest in gets no pool."""
    pools = []
    for own in weights:
        keys = np.flatnonzero(own * (category_ids != UNASSIGNED))
        _, category, sizes = np.unique(category_ids[keys], return_inverse=True, return_counts=True)
        keys = keys[sizes[category] >= rule.implicit_positives]
        keys = keys[np.argsort(category_ids[keys], kind="stable")]
        pools.append(Pool(category_ids[keys], keys.astype(np.int32), own[keys]))
    return pools


def draw_items(
    histories: NDArray, categories: NDArray, pool: Pool, repeat_share: float, rng: np.random.Generator
) -> NDArray:
    """Chance repeats of an item stay up to `repeat_share` of the events, as real users rewatch. Others are redrawn."""
    starts, stops = (np.searchsorted(pool.category_ids, categories, side) for side in ("left", "right"))
    history_offsets = histories.astype(np.int64) * len(pool.item_keys)
    groups = history_offsets + starts  # one number for each history and category

    events = np.arange(len(categories))
    drawn = _weighted_rows(pool, starts, stops, rng)
    repeats = _repeats(events, history_offsets + drawn)
    may_repeat = rng.random(len(events)) * len(repeats) < repeat_share * len(events)
    for redraws_left in reversed(range(_REDRAWS)):
        repeats = repeats[~may_repeat[repeats]]
        events = events[pd.Index(groups[events]).isin(groups[repeats])]  # the groups that still have one
        if redraws_left:
            drawn[repeats] = _weighted_rows(pool, starts[repeats], stops[repeats], rng)
            repeats = _repeats(events, history_offsets[events] + drawn[events])

    # These groups take up much of their category, so they draw all of it at once.
    for positions in pd.Series(events).groupby(groups[events]).indices.values():
        own = events[positions]
        drawn[own] = _rows_without_repeats(pool, starts[own[0]], stops[own[0]], len(own), rng)
    return pool.item_keys[drawn]


def _weighted_rows(pool: Pool, starts: NDArray, stops: NDArray, rng: np.random.Generator) -> NDArray:
    """One row of the pool from each span."""
    bounds = np.concatenate([[0], np.cumsum(pool.weights)])
    low, high = bounds[starts], bounds[stops]
    rows = np.searchsorted(bounds, low + rng.random(len(starts)) * (high - low), "right") - 1
    return np.minimum(rows, stops - 1)


def _repeats(events: NDArray, history_items: NDArray) -> NDArray:
    """Those of the events whose history has had their item before."""
    return events[pd.Index(history_items).duplicated()]


def _rows_without_repeats(pool: Pool, start: int, stop: int, count: int, rng: np.random.Generator) -> NDArray:
    """A race in which heavier items tend to come first. It starts over only when the span runs out."""
    race = np.argsort(rng.exponential(size=stop - start) / pool.weights[start:stop])
    return start + rng.permutation(np.resize(race, count))
