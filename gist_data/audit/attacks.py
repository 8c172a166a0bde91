"""Attacks on a release by someone who knows a person's events, and how many viewers each item has.

Each gives every target a score, where higher means "was used". No attack is told who is a member.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.text.embeddings import unit

_RARE_ITEMS = 50
_CELLS_A_BLOCK = 4_000_000
_NEIGHBOURS = 3
_POPULARITY_BANDS = 20


def item_likelihood(says: sparse.csr_array, draws: NDArray, viewers: NDArray, category: NDArray) -> NDArray:
    """Whether a target's items are drawn more often than their category and their viewers explain.

    It is the likelihood ratio for one more viewer of each, with normal errors, scaled to one spread for all targets.
    """

    def scaled_to_categories(values: NDArray) -> NDArray:
        return values * (np.bincount(category, draws) / np.maximum(np.bincount(category, values), 1e-9))[category]

    plain = np.maximum(scaled_to_categories(viewers), 1e-9)
    expected = scaled_to_categories(viewers * _rising_with(viewers, draws / plain, plain))  # rare items are drawn less
    band = np.searchsorted(np.quantile(viewers, np.linspace(0, 1, _POPULARITY_BANDS + 1)[1:-1]), viewers)
    spread = np.bincount(band, (draws - expected) ** 2) / np.maximum(np.bincount(band, expected), 1e-9)
    variance, effect = np.maximum(spread[band] * expected, 1e-3), expected / viewers
    return says @ (effect * (draws - expected) / variance) / np.sqrt(says.power(2) @ (effect**2 / variance) + 1e-9)


def rare_item_presence(says: sparse.csr_array, is_present: NDArray, viewers: NDArray) -> NDArray:
    """Whether a target's items are in the release more often than other items with as many viewers.

    An item that only just got in had most of its viewers among those who were used.
    """
    return says @ ((is_present - _rising_with(viewers, is_present, np.ones(len(viewers)))) / viewers)


def rarest_present_item(says: sparse.csr_array, is_present: NDArray, viewers: NDArray) -> NDArray:
    """Behind an exact floor of five viewers, a released item with five proves that all of them were used."""
    rarity = sparse.csr_array(((is_present / viewers)[says.indices], says.indices, says.indptr), says.shape)
    return rarity.max(axis=1).toarray()


def rare_items(targets: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Each target's rarest items, weighted by rarity so that a row sums to 1."""
    rarity = np.log((targets.shape[0] + 1) / np.maximum(np.bincount(targets.indices, minlength=targets.shape[1]), 1))
    owner = np.repeat(np.arange(targets.shape[0]), np.diff(targets.indptr))
    ranking = (rarity + 1e-6 * rng.random(len(rarity)))[targets.indices]
    by_rarity = targets.indices[np.lexsort((-ranking, owner))]
    is_chosen = np.arange(len(owner)) - targets.indptr[owner] < _RARE_ITEMS
    owner, item = owner[is_chosen], by_rarity[is_chosen]
    weights = rarity[item] / np.bincount(owner, rarity[item])[owner]
    return sparse.csr_array((weights.astype(np.float32), (owner, item)), targets.shape)


def rare_item_overlap(rare: sparse.csr_array, released: sparse.csr_array) -> NDArray:
    """The most of a target's rare items that any one history holds."""
    by_item = released.T.tocsr()
    return np.concatenate(
        [(rare[rows] @ by_item).toarray().max(axis=1) for rows in _blocks(rare.shape[0], released.shape[0])]
    )


def category_profile(targets: NDArray, histories: NDArray) -> NDArray:
    """How close the nearest history's tastes are, in what sets a target apart from the population."""
    usual = targets.mean(axis=0)
    targets, histories = unit(targets - usual), unit(histories - usual)
    return np.concatenate([(targets[rows] @ histories.T).max(axis=1) for rows in _blocks(len(targets), len(histories))])


def hidden_interest(targets: NDArray, hidden: NDArray, histories: NDArray) -> NDArray:
    """How strongly the histories nearest to the rest of a target's tastes point at the hidden category.

    Anyone's interests can be guessed from similar people's. The harm is what members lose beyond that.
    """
    width = targets.shape[1] // 2  # the likes
    known, by_category = targets[:, :width].copy(), np.ascontiguousarray(unit(histories[:, :width]).T)
    known[np.arange(len(known)), hidden] = 0
    shares = by_category**2
    rest, usual = np.sqrt(np.maximum(1 - shares, 1e-6)), shares.mean(axis=1) + 1e-6
    scores = np.zeros(len(known))
    for rows in _blocks(len(known), len(histories)):
        closeness = known[rows] @ by_category / rest[hidden[rows]]
        for _ in range(_NEIGHBOURS):
            nearest = closeness.argmax(axis=1)
            scores[rows] += shares[hidden[rows], nearest] / usual[hidden[rows]]
            closeness[np.arange(len(nearest)), nearest] = -1
    return scores


def _rising_with(viewers: NDArray, values: NDArray, weights: NDArray) -> NDArray:
    """The values as far as they are explained by a function of the viewers that never falls."""
    from scipy.optimize import isotonic_regression  # slow to import

    group = np.unique(viewers, return_inverse=True)[1]
    totals = np.bincount(group, weights)
    return isotonic_regression(np.bincount(group, weights * values) / totals, weights=totals).x[group]


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    step = max(_CELLS_A_BLOCK // columns, 1)
    return (slice(start, start + step) for start in range(0, rows, step))
