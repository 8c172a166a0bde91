"""The list of items that the judge of the `judged` protocol sees: some of a history's, shuffled with decoys."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import History
from gist_data.storage.files import content_seed

SAMPLED_ITEMS, DECOYS, CITED_ITEMS_A_NAME = 80, 60, 5
_DRAWS_A_DECOY = 10


@dataclass(frozen=True)
class Lineup:
    """Items are positions in the catalogue. Every model meets the same `sampled` items and `decoys`."""

    history: History
    sampled: frozenset[int]
    decoys: frozenset[int]

    def beyond_the_sample(self, cited: Iterable[int]) -> list[int]:
        """Returns a few of the cited items that the sample lacks. The model cannot choose which."""
        return self._shuffled(set(cited) - self.sampled, "cited")[:CITED_ITEMS_A_NAME]

    def items(self, added: Iterable[int] = ()) -> list[int]:
        """Returns all that the judge sees, in an order that tells nothing of where an item came from."""
        return self._shuffled(self.sampled.union(self.decoys, added), "order")

    def _shuffled(self, items: Iterable[int], purpose: str) -> list[int]:
        ids = self.history.catalogue.ids
        return sorted(items, key=lambda item: content_seed(self.history.id, purpose, ids[item]))


class Lineups:
    def __init__(self, benchmark: Benchmark) -> None:
        self._events = np.concatenate([case.history.items for case in benchmark.cases])
        self._text_of = pd.factorize(np.array(benchmark.catalogue.texts, dtype=object))[0]
        self._distinct_texts = int(np.count_nonzero(np.bincount(self._text_of[self._events])))

    def has_decoys(self, history: History) -> bool:
        return len(np.unique(self._text_of[history.items])) < self._distinct_texts

    def of(self, history: History) -> Lineup:
        rng = np.random.default_rng(content_seed(history.id, "line-up"))
        sampled = rng.permutation(np.unique(history.items))[:SAMPLED_ITEMS]
        decoys = self._unseen(rng.choice(self._events, _DRAWS_A_DECOY * DECOYS), history)
        if len(decoys) < DECOYS:  # a few items hold most events, so look through all of them
            decoys = self._unseen(rng.permutation(self._events), history)
        return Lineup(history, frozenset(sampled.tolist()), frozenset(decoys[:DECOYS].tolist()))

    def _unseen(self, items: NDArray, history: History) -> NDArray:
        """Keeps the first item with each text that the history lacks. A copy of one of its items is no decoy."""
        texts = self._text_of[items]
        is_first = ~pd.Series(texts).duplicated().to_numpy()
        return items[is_first & ~np.isin(texts, self._text_of[history.items])]
