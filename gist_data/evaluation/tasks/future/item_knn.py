"""The classical recommender among the baselines: item-based nearest neighbours (Deshpande and Karypis, 2004)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.evaluation.data.history import History

NEIGHBOURS = 200
_MOST_ITEMS = 50_000  # the most liked. Finding neighbours takes time in the square of this.
_WORKING_MEGABYTES = 128


class ItemNeighbours:
    """Two items are as alike as the cosine between the sets of histories that like them. Texts play no part."""

    def __init__(self, likes: Sequence[NDArray], by_popularity: NDArray, *, asked_about: NDArray) -> None:
        """`likes` has each history's distinct items, and `by_popularity` all items, the most liked first."""
        from sklearn import config_context  # slow to import
        from sklearn.neighbors import NearestNeighbors

        self._by_popularity = by_popularity
        self._rank = np.argsort(by_popularity)  # items go by this below, so that a tie goes to the more popular
        items = self._rank[np.concatenate(likes)]
        histories = np.repeat(np.arange(len(likes)), list(map(len, likes)))
        liked_by = sparse.csr_array((np.ones(len(items)), (items, histories)), (len(by_popularity), len(likes)))
        liked_by = liked_by[: min(len(np.unique(items)), _MOST_ITEMS)]

        asked = np.unique(self._rank[asked_about])
        asked = asked[asked < liked_by.shape[0]]
        self._similarities = sparse.csr_array((len(by_popularity), len(by_popularity)))
        if len(asked):
            count = min(NEIGHBOURS + 1, liked_by.shape[0])  # an item is its own nearest
            with config_context(working_memory=_WORKING_MEGABYTES):
                model = NearestNeighbors(n_neighbors=count, metric="cosine").fit(liked_by)
                distances, nearest = model.kneighbors(liked_by[asked])
            cells = (np.repeat(asked, count), nearest.ravel())
            self._similarities = sparse.csr_array(((1 - distances).ravel(), cells), self._similarities.shape)

    def ranked_for(self, history: History, k: int) -> list[int]:
        """Ranks the items that the history lacks by their summed similarity to its likes, and then by popularity."""
        scores = self._similarities[self._rank[history.liked]].sum(axis=0).round(9)
        seen = self._rank[history.items]
        candidates = np.setdiff1d(np.union1d(np.flatnonzero(scores), np.arange(len(scores))[: k + len(seen)]), seen)
        return self._by_popularity[candidates[np.argsort(-scores[candidates], kind="stable")[:k]]].tolist()
