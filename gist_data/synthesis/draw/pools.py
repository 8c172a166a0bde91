"""The items that events may be drawn from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.evidence import UNASSIGNED, EvidenceRule


@dataclass(frozen=True)
class Pool:
    """The items that one period's events may be drawn from, sorted by category."""

    category_ids: NDArray
    item_keys: NDArray
    weights: NDArray

    def sizes(self, category_ids: NDArray) -> NDArray:
        starts = np.searchsorted(self.category_ids, category_ids, "left")
        stops = np.searchsorted(self.category_ids, category_ids, "right")
        return stops - starts


def pools_of(weights: NDArray, category_ids: NDArray, rule: EvidenceRule) -> list[Pool]:
    """`weights` is by period and item. A category with too few items to show an interest in gets no pool."""
    pools = []
    for period_weights in weights:
        keys = np.flatnonzero(period_weights * (category_ids != UNASSIGNED))
        _, category, sizes = np.unique(category_ids[keys], return_inverse=True, return_counts=True)
        keys = keys[sizes[category] >= rule.implicit_positives]
        keys = keys[np.argsort(category_ids[keys], kind="stable")]
        pools.append(Pool(category_ids[keys], keys.astype(np.int32), period_weights[keys]))
    return pools
