"""Whether histories read like one person: their taste, order and drift, beside control users'."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.audit.comparison import chart, compare
from gist_data.audit.sides import FEWEST_USERS, Side, Sides
from gist_data.evidence import EvidenceRule, is_positive
from gist_data.synthesis.sequences import (
    Sequences,
    interests_by_half,
    mean_by_owner,
    order_figures,
    same_category_chances,
)

_CLOSENESS_TOLERANCE, _RUNS_TOLERANCE = 0.15, 0.25  # as shares of the real figure
_SMALLEST_TOLERANCE = 0.005
_DRIFT_TOLERANCE = 0.05
_SMALLEST_SHARE_OF_THE_CONTROL = 0.25  # a figure that fewer have would show single users, though it is rounded
_CHARTED_CLOSENESS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.4]
_CHARTED_LAGS = (1, 2, 3, 4, 5)


@dataclass(frozen=True)
class Wording:
    """The released items' TF-IDF vectors."""

    items: NDArray  # in order, by the sides' numbers for items
    vectors: sparse.csr_array

    def closeness(self, side: Side) -> tuple[NDArray, NDArray]:
        """Returns each owner's mean cosine between two liked items: within a category, and across categories."""
        is_distinct = ~pd.Index(side.owner.astype(np.int64) * (int(side.item.max()) + 1) + side.item).duplicated()
        is_counted = is_distinct & is_positive(side.signal)
        owner, rows = side.owner[is_counted], np.searchsorted(self.items, side.item[is_counted])

        def totals(groups: NDArray) -> NDArray:
            """Returns each owner's sum of cosines, and count of pairs, within these groups."""
            _, first, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
            held = sparse.csr_array((np.ones(len(rows), np.float32), (group, rows)), (len(sizes), len(self.items)))
            sums = (held @ self.vectors).power(2).sum(axis=1) - sizes
            return np.array([np.bincount(owner[first], part, len(side)) for part in (sums, sizes * (sizes - 1))])

        within = totals(owner.astype(np.int64) * len(side.category_ids) + side.category[is_counted])
        across = totals(owner) - within
        return within[0] / np.where(within[1], within[1], np.nan), across[0] / np.where(across[1], across[1], np.nan)


def staying(side: Side) -> NDArray:
    return order_figures(_as_sequences(side))["runs"]


def starting_or_stopping(side: Side, rule: EvidenceRule) -> NDArray:
    interests = interests_by_half(_as_sequences(side), rule)
    return mean_by_owner(interests.owner, interests.starts_or_stops, len(side))


def audit_coherence(
    sides: Sides, next_sides: Sides | None, wording: Wording, rule: EvidenceRule, rng: np.random.Generator
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns the measures by name, and their charts. Real users' taste and runs are those on released items."""
    whole = [sides.control, sides.members, sides.histories]
    released = [side.only(np.isin(side.item, wording.items)) for side in whole]
    fewest = max(FEWEST_USERS, _SMALLEST_SHARE_OF_THE_CONTROL * len(sides.control))
    measures: dict[str, Any] = {}

    def add(name: str, unit: str, by_side: Sequence[NDArray], tolerance: Callable[[float], float]) -> bool:
        control, members, histories = (values[~np.isnan(values)] for values in by_side)
        if len(control) < fewest or not (len(members) and len(histories)):
            return False
        real = float(control.mean())
        allowed = max(tolerance(abs(real)), _SMALLEST_TOLERANCE)
        result = compare(control, members, histories, _gap_of_means, rng, tolerance=allowed)
        measures[name] = {"unit": unit, **result, "real_value": real, "synthetic_value": float(histories.mean())}
        return True

    charts = []
    if all(map(len, released)):
        within, across = zip(*map(wording.closeness, released), strict=True)
        if add("taste_within_categories", "TF-IDF cosine", within, lambda real: _CLOSENESS_TOLERANCE * real):
            labels = [*(f"<{edge:g}" for edge in _CHARTED_CLOSENESS), "more"]
            charts.append(chart("Closeness within a category", labels, *map(_closeness_shares, within[::2])))
        add("taste_across_categories", "TF-IDF cosine", across, lambda real: _CLOSENESS_TOLERANCE * real)
        runs = [staying(side) for side in released]
        if add("staying_in_a_category", "share beyond chance", runs, lambda real: _RUNS_TOLERANCE * real):
            title = "Staying, so many events later"
            charts.append(chart(title, list(map(str, _CHARTED_LAGS)), *map(_same_category_later, released[::2])))
    drift = [starting_or_stopping(side, rule) for side in whole]
    if add("interests_that_start_or_stop", "share", drift, lambda real: _DRIFT_TOLERANCE):
        labels = ["≤20%", "≤40%", "≤60%", "≤80%", ">80%"]
        title = "An interest's positives in the first half"
        charts.append(chart(title, labels, *(_early_shares(side, rule) for side in whole[::2])))
    if next_sides:
        later = [next_sides.control, next_sides.members, next_sides.histories]
        lasting = [_lasting(first, second, rule) for first, second in zip(whole, later, strict=True)]
        add("interests_that_last", "share", lasting, lambda real: _DRIFT_TOLERANCE)
    return measures, charts


def _as_sequences(side: Side) -> Sequences:
    zeros = np.zeros_like(side.owner)
    return Sequences(len(side), side.owner, zeros, side.category, side.signal, zeros)


def _gap_of_means(first: NDArray, second: NDArray) -> float:
    return float(abs(first.mean() - second.mean()))


def _lasting(first: Side, second: Side, rule: EvidenceRule) -> NDArray:
    """Returns the share of each owner's interests that they still have in the next window."""
    owner, category = np.nonzero(first.interests(rule)[: len(second)])
    return mean_by_owner(owner, second.interests(rule)[owner, category], len(first))


def _closeness_shares(closeness: NDArray) -> NDArray:
    bins = np.searchsorted(_CHARTED_CLOSENESS, closeness[~np.isnan(closeness)], "right")
    return np.bincount(bins, minlength=len(_CHARTED_CLOSENESS) + 1) / len(bins)


def _same_category_later(side: Side) -> NDArray:
    """Returns by how much more than chance an event is in the category of an earlier one, among owners with enough."""
    is_long_enough = side.lengths > max(_CHARTED_LAGS)
    if is_long_enough.mean() < _SMALLEST_SHARE_OF_THE_CONTROL:
        return np.zeros(len(_CHARTED_LAGS))
    by_chance = same_category_chances(_as_sequences(side))[::2]
    shares = []
    for lag in _CHARTED_LAGS:
        later = lag + np.flatnonzero(side.owner[lag:] == side.owner[:-lag])
        by_owner = mean_by_owner(side.owner[later], side.category[later] == side.category[later - lag], len(side))
        shares.append((by_owner - by_chance)[is_long_enough].mean())
    return np.maximum(shares, 0)


def _early_shares(side: Side, rule: EvidenceRule) -> NDArray:
    interests = interests_by_half(_as_sequences(side), rule)
    fifth = np.searchsorted([0.2, 0.4, 0.6, 0.8], interests.early_positives / interests.positives)
    shares = np.bincount(fifth, 1 / np.bincount(interests.owner)[interests.owner], 5)
    return shares / shares.sum()
