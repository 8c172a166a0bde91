"""Which releasable items lie near each other. It follows from their texts and noisy weights, and from no user."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.text.embeddings import unit

FILE_NAME = "neighbours.npz"
_NEAREST_WITHIN, _NEAREST_ACROSS = 32, 48
_MOST_COMPARED = 2_500  # more items are split into parts that point the same way, and compared within each part
_SHARE_OF_WORDS = 0.7  # in a cosine. The embedding has the rest.
_WORD_DIMENSIONS, _DIMENSIONS_A_WORD = 640, 12
_DIMENSIONS_KEPT = 80  # of each of the two, which is enough for a mean over many pairs
_BALANCING_ROUNDS = 6
_BALANCE_LIMITS = (0.03, 30)
# Whole numbers of this size multiply exactly in float32, so no result depends on the number of threads.
_WHOLE_LENGTH = 2_000


@dataclass(frozen=True)
class Links:
    """Each item's neighbours, with the nearest first."""

    rows: NDArray  # by item and rank
    strengths: NDArray  # the same. Times a neighbour's weight, this is its relative chance to follow the item.


@dataclass(frozen=True)
class Neighbours:
    """Has a row for each item. A last row, with no links, stands for every item that has none of its own."""

    item_keys: NDArray  # in order
    directions: NDArray  # unit vectors for what sets each item apart within its category
    popularity: NDArray  # the logarithm of each item's weight, less the mean of that over its category's draws
    within: Links  # in the item's own category
    across: Links  # in the other categories

    def rows_of(self, item_keys: NDArray) -> NDArray:
        """Returns -1, the last row, for an item that is not known."""
        return pd.Index(self.item_keys).get_indexer(item_keys)

    def write(self, folder: Path) -> None:
        links = (self.within.rows, self.within.strengths, self.across.rows, self.across.strengths)
        np.savez(folder / FILE_NAME, self.item_keys, self.directions, self.popularity, *links)

    @classmethod
    def read(cls, folder: Path) -> "Neighbours":
        with np.load(folder / FILE_NAME) as stored:
            item_keys, directions, popularity, *links = stored.values()
        return cls(item_keys, directions, popularity, Links(*links[:2]), Links(*links[2:]))


def find_neighbours(
    item_keys: NDArray, category_ids: NDArray, weights: NDArray, embeddings: NDArray, words: sparse.csr_array
) -> Neighbours:
    """Takes one entry for each item, in the order of their keys. Items are near by their meaning and by their words."""
    category = np.unique(category_ids, return_inverse=True)[1]
    by_category = [np.flatnonzero(category == number) for number in range(category.max() + 1)]

    def apart(vectors: NDArray) -> NDArray:
        centred = vectors.astype(np.float32)
        for rows in by_category:
            centred[rows] -= np.average(vectors[rows], axis=0, weights=weights[rows])
        return unit(centred)

    def joined(meaning: NDArray, wording: NDArray) -> NDArray:
        parts = [np.sqrt(1 - _SHARE_OF_WORDS) * apart(meaning), np.sqrt(_SHARE_OF_WORDS) * apart(wording)]
        return np.hstack(parts, dtype=np.float32)

    whole = np.round(_WHOLE_LENGTH * joined(embeddings, _hashed(words, _WORD_DIMENSIONS)))
    # Words are hashed afresh for measuring, or neighbours would seem closer by the very errors that chose them.
    directions = unit(joined(embeddings[:, :_DIMENSIONS_KEPT], _hashed(words, _DIMENSIONS_KEPT)))
    within = _nearest(whole, category, by_category, _NEAREST_WITHIN, in_own_category=True)
    across = _nearest(whole, category, [np.arange(len(whole))], _NEAREST_ACROSS, in_own_category=False)
    log_weights = np.log(weights)
    return Neighbours(
        item_keys,
        directions,
        log_weights - (np.bincount(category, weights * log_weights) / np.bincount(category, weights))[category],
        _balanced(within, category, weights),
        _balanced(across, category, weights),
    )


def _hashed(words: sparse.csr_array, dimensions: int) -> NDArray:
    """Returns short vectors with about the same cosines, by a sparse random projection that is always the same."""
    rng, count = np.random.default_rng(dimensions), words.shape[1]
    word = np.repeat(np.arange(count), _DIMENSIONS_A_WORD)
    signs = rng.choice(np.array([-1, 1], dtype=np.float32), len(word))
    projection = sparse.csr_array((signs, (word, rng.integers(dimensions, size=len(word)))), (count, dimensions))
    return (words @ projection).toarray()


def _nearest(whole: NDArray, category: NDArray, groups: list[NDArray], count: int, *, in_own_category: bool) -> NDArray:
    """Returns each item's nearest rows within its group, and -1 where there are too few."""
    nearest = np.full((len(whole), count), -1, dtype=np.int32)
    for rows in (part for group in groups for part in _parts(whole, group)):
        similarity = (whole[rows] @ whole[rows].T).astype(np.int64)
        is_ruled_out = np.eye(len(rows), dtype=bool) | ((category[rows, None] == category[rows]) != in_own_category)
        # The place in the lowest digits breaks ties, so that every way of sorting agrees.
        distance = np.where(is_ruled_out, np.iinfo(np.int64).max, np.arange(len(rows)) - similarity * len(rows))
        kept = min(count, len(rows))
        closest = np.sort(np.partition(distance, kept - 1, axis=1)[:, :kept], axis=1)
        nearest[rows, :kept] = np.where(closest == np.iinfo(np.int64).max, -1, rows[closest % len(rows)])
    return nearest


def _parts(whole: NDArray, rows: NDArray) -> Iterator[NDArray]:
    """Halves the rows along their main direction, which power iteration finds, until each part is small enough."""
    if len(rows) <= _MOST_COMPARED:
        yield rows
        return
    vectors = whole[rows].astype(np.float64)
    vectors -= np.round(vectors.mean(axis=0))
    along = np.arange(len(rows))
    for _ in range(4):
        along = vectors @ (np.sign(along - np.median(along)) @ vectors)
    for half in np.array_split(np.argsort(along, kind="stable"), 2):
        yield from _parts(whole, np.sort(rows[half]))


def _balanced(nearest: NDArray, category: NDArray, weights: NDArray) -> Links:
    """Makes a link's strength fall with its rank, and scales it so that following on keeps each item's popularity.

    Otherwise items that lie near many others would be drawn far more often than their weight says.
    """
    by_rank = (nearest >= 0) / np.arange(1, nearest.shape[1] + 1)
    item, rank = np.nonzero(by_rank)
    neighbour = nearest[item, rank]
    choice = np.unique(item * (category.max() + 1) + category[neighbour], return_inverse=True)[1]
    wanted = weights / np.bincount(category, weights)[category]
    balance = np.ones(len(weights))
    for _ in range(_BALANCING_ROUNDS):
        pull = by_rank[item, rank] * (weights * balance)[neighbour]
        reached = np.bincount(neighbour, weights[item] * pull / np.bincount(choice, pull)[choice], len(weights)) + 1e-12
        balance = np.clip(balance * wanted * np.bincount(category, reached)[category] / reached, *_BALANCE_LIMITS)
    strengths = (by_rank * balance[nearest]).astype(np.float32)
    return Links(np.pad(nearest, ((0, 1), (0, 0)), constant_values=-1), np.pad(strengths, ((0, 1), (0, 0))))
