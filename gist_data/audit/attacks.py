"""Attacks on a release by someone who knows a person's events.

Each gives every target a score, where higher means "was used". No attack is told who is a member.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.audit.sides import Audiences, Side
from gist_data.text.embeddings import unit

_RARE_ITEMS = 50
_CELLS_A_BLOCK = 4_000_000
_NEIGHBOURS = 3
_POPULARITY_BANDS = 20


def item_likelihood(targets: sparse.csr_array, release: Side, audiences: Audiences) -> NDArray:
    """Whether a target's items are drawn more often than their category and their viewers explain.

    It is the likelihood ratio for one more viewer of each, with normal errors, scaled to one spread for all targets.
    """
    from sklearn.isotonic import IsotonicRegression  # slow to import

    known = np.flatnonzero((audiences.category >= 0) & (audiences.viewers > 0))
    viewers, category = audiences.viewers[known], audiences.category[known]
    drawn = np.bincount(release.item, minlength=len(audiences.viewers))[known]

    def scaled_to_categories(values: NDArray) -> NDArray:
        return values * (np.bincount(category, drawn) / np.maximum(np.bincount(category, values), 1e-9))[category]

    plain = np.maximum(scaled_to_categories(viewers), 1e-9)
    # Items with few viewers are drawn less than their share, or never.
    lift = IsotonicRegression().fit(viewers, drawn / plain, sample_weight=plain).predict(viewers)
    expected = scaled_to_categories(viewers * lift)
    edges = np.quantile(viewers, np.linspace(0, 1, _POPULARITY_BANDS + 1)[1:-1])
    band = np.searchsorted(edges, viewers)
    spread = np.bincount(band, (drawn - expected) ** 2) / np.maximum(np.bincount(band, expected), 1e-9)
    variance, effect = np.maximum(spread[band] * expected, 1e-3), expected / viewers
    own = targets[:, known]
    return own @ (effect * (drawn - expected) / variance) / np.sqrt(own @ (effect**2 / variance) + 1e-9)


def rare_items(targets: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Each target's rarest items, weighted by rarity so that a row sums to 1."""
    rarity = np.log((targets.shape[0] + 1) / np.maximum(targets.sum(axis=0), 1))
    ranking = rarity + 1e-6 * rng.random(len(rarity))
    chosen = []
    for start, stop in zip(targets.indptr, targets.indptr[1:], strict=False):
        own = targets.indices[start:stop]
        chosen.append(own[np.argsort(-ranking[own])[:_RARE_ITEMS]])
    weights = np.concatenate([rarity[own] / rarity[own].sum() for own in chosen]).astype(np.float32)
    return sparse.csr_array((weights, np.concatenate(chosen), np.cumsum([0, *map(len, chosen)])), targets.shape)


def rare_item_overlap(rare: sparse.csr_array, released: sparse.csr_array) -> NDArray:
    """The most of a target's rare items that any one history holds."""
    by_item = released.T.tocsr()
    return np.concatenate(
        [(rare[rows] @ by_item).toarray().max(axis=1) for rows in _blocks(rare.shape[0], released.shape[0])]
    )


def rare_item_presence(rare: sparse.csr_array, released: sparse.csr_array) -> NDArray:
    """How many of a target's rare items are in the release at all."""
    return rare @ (released.sum(axis=0) > 0)


def category_profile(tastes: sparse.csr_array, release: Side) -> NDArray:
    """How close the nearest history is, in what sets a target apart from the population."""
    targets, histories = np.sqrt(tastes.toarray()), np.sqrt(release.tastes.toarray())
    usual = targets.mean(axis=0)
    targets, histories = unit(targets - usual), unit(histories - usual)
    return np.concatenate([(targets[rows] @ histories.T).max(axis=1) for rows in _blocks(len(targets), len(histories))])


def hidden_interest(tastes: sparse.csr_array, hidden: NDArray, release: Side) -> NDArray:
    """How strongly the histories nearest to the rest of a target's tastes point at the hidden category.

    Anyone's interests can be guessed from similar people's. The harm is what members lose beyond that.
    """
    width = len(release.category_ids)
    known, histories = np.sqrt(tastes[:, :width].toarray()), unit(np.sqrt(release.tastes[:, :width].toarray()))
    known[np.arange(len(known)), hidden] = 0
    count = min(_NEIGHBOURS, len(histories))
    scores = []
    for rows in _blocks(len(known), len(histories)):
        in_hidden = histories[:, hidden[rows]].T ** 2
        closeness = known[rows] @ histories.T / np.sqrt(np.maximum(1 - in_hidden, 1e-6))
        nearest = np.argpartition(-closeness, count - 1, axis=1)[:, :count]
        scores.append(np.take_along_axis(in_hidden, nearest, axis=1).mean(axis=1) / (in_hidden.mean(axis=1) + 1e-6))
    return np.concatenate(scores)


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    step = max(_CELLS_A_BLOCK // columns, 1)
    return (slice(start, start + step) for start in range(0, rows, step))
