"""Retrieves items with queries, and scores a ranked list."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.history import Catalogue


def nearest_items(catalogue: Catalogue, directions: NDArray, k: int) -> list[int]:
    """Ranks the items nearest to the queries. These take turns, so more queries buy breadth and no more places."""
    fits = directions @ catalogue.directions.T
    count = min(k, fits.shape[1])
    best = np.sort(np.argpartition(-fits, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(-np.take_along_axis(fits, best, axis=1), axis=1, kind="stable")
    ranked_by_query = np.take_along_axis(best, order, axis=1)
    return list(dict.fromkeys(ranked_by_query.T.ravel().tolist()))


def retrieval_scores(ranked: Sequence[int], targets: NDArray, k: int) -> dict[str, float]:
    """Recall@k is hits / targets. NDCG@k discounts a hit at rank r by log2(r + 1), against the best possible list."""
    hits, discounts = np.isin(ranked[:k], targets), 1 / np.log2(np.arange(2, k + 2))
    return {
        "recall": hits.sum() / len(targets),
        "ndcg": hits @ discounts[: len(hits)] / discounts[: len(targets)].sum(),
    }
