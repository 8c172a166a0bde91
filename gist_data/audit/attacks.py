"""Attacks on a release by someone who knows a person's events, and how many viewers each item has.

Each gives every target a score, where higher means "was used". No attack is told who is a member.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.text.embeddings import unit

_RARE_ITEMS = 50
_PAIRED_ITEMS = 16
_CELLS_PER_BLOCK = 4_000_000
_NEIGHBOURS = 3
_POPULARITY_BANDS = 20


def item_likelihood(clipped_views: sparse.csr_array, draws: NDArray, viewers: NDArray, category: NDArray) -> NDArray:
    """Scores whether a target's items are drawn more often than their category and their viewers explain.

    It is the likelihood ratio for one more viewer of each, with normal errors, scaled to one spread for all targets.
    """

    def scaled_to_categories(values: NDArray) -> NDArray:
        return values * (np.bincount(category, draws) / np.maximum(np.bincount(category, values), 1e-9))[category]

    proportional = np.maximum(scaled_to_categories(viewers), 1e-9)
    # Rare items are drawn less than in proportion to their viewers.
    expected = scaled_to_categories(viewers * _rising_with(viewers, draws / proportional, proportional))
    band_edges = np.quantile(viewers, np.linspace(0, 1, _POPULARITY_BANDS + 1)[1:-1])
    band = np.searchsorted(band_edges, viewers)
    dispersion = np.bincount(band, (draws - expected) ** 2) / np.maximum(np.bincount(band, expected), 1e-9)
    variance = np.maximum(dispersion[band] * expected, 1e-3)
    draws_per_viewer = expected / viewers
    score = clipped_views @ (draws_per_viewer * (draws - expected) / variance)
    information = clipped_views.power(2) @ (draws_per_viewer**2 / variance)
    return score / np.sqrt(information + 1e-9)


def rare_item_presence(clipped_views: sparse.csr_array, is_present: NDArray, viewers: NDArray) -> NDArray:
    """Scores whether a target's items are in the release more often than other items with as many viewers.

    An item that only just got in had most of its viewers among those who were used.
    """
    chance_of_presence = _rising_with(viewers, is_present, np.ones(len(viewers)))
    return clipped_views @ ((is_present - chance_of_presence) / viewers)


def rarest_present_item(clipped_views: sparse.csr_array, is_present: NDArray, viewers: NDArray) -> NDArray:
    """Scores a target's rarest released item.

    Behind an exact floor of five viewers, a released item with five would prove that all of them were used.
    """
    rarity = sparse.csr_array(
        ((is_present / viewers)[clipped_views.indices], clipped_views.indices, clipped_views.indptr),
        clipped_views.shape,
    )
    return rarity.max(axis=1).toarray()


def rare_items(targets: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Returns each target's rarest items, weighted by inverse document frequency so that a row sums to 1."""
    target_count, item_count = targets.shape
    holders = np.bincount(targets.indices, minlength=item_count)
    rarity = np.log((target_count + 1) / np.maximum(holders, 1))
    owner = np.repeat(np.arange(target_count), np.diff(targets.indptr))
    ranking = (rarity + 1e-6 * rng.random(len(rarity)))[targets.indices]  # ties are broken at random
    by_rarity = targets.indices[np.lexsort((-ranking, owner))]
    is_chosen = np.arange(len(owner)) - targets.indptr[owner] < _RARE_ITEMS
    owner, item = owner[is_chosen], by_rarity[is_chosen]
    weights = rarity[item] / np.bincount(owner, rarity[item])[owner]
    return sparse.csr_array((weights.astype(np.float32), (owner, item)), targets.shape)


def rare_item_overlap(rare: sparse.csr_array, released: sparse.csr_array) -> NDArray:
    """Scores the largest share of a target's rare items that any one history holds."""
    by_item = released.T.tocsr()
    return np.concatenate(
        [(rare[rows] @ by_item).toarray().max(axis=1) for rows in _blocks(rare.shape[0], released.shape[0])]
    )


def item_pairs(by_rarity: sparse.csr_array, released: sparse.csr_array) -> NDArray:
    """Scores whether pairs of a target's items share a history more often than the items' popularity explains.

    Each row of `by_rarity` lists a target's items with the rarest first. The rarest that were released are paired.
    """
    holders = released.sum(axis=0)
    is_released = holders[by_rarity.indices] > 0
    released_before = np.concatenate([[0], np.cumsum(is_released)])
    owner = np.repeat(np.arange(by_rarity.shape[0]), np.diff(by_rarity.indptr))
    is_chosen = is_released & (released_before[:-1] - released_before[by_rarity.indptr][owner] < _PAIRED_ITEMS)
    owner, item = owner[is_chosen], by_rarity.indices[is_chosen]
    # With these weights, what a pair adds by chance has the same variance whatever its items' popularity.
    weights = 1 / np.sqrt(holders[item])
    chosen = sparse.csr_array((weights, (owner, item)), by_rarity.shape)

    def summed(values: NDArray) -> NDArray:
        return np.bincount(owner, values, by_rarity.shape[0])

    by_item = released.T.tocsr()
    blocks = _blocks(chosen.shape[0], released.shape[0])
    squares = np.concatenate([(chosen[rows] @ by_item).power(2).sum(axis=1) for rows in blocks])
    items = summed(np.ones(len(item)))
    by_chance = (summed(1 / weights) ** 2 - summed(holders[item])) / released.shape[0]
    return (squares - items - by_chance) / np.sqrt(np.maximum(items * (items - 1), 1))


def with_rarest_first(targets: sparse.csr_array, viewers: NDArray) -> sparse.csr_array:
    owner = np.repeat(np.arange(targets.shape[0]), np.diff(targets.indptr))
    order = np.lexsort((viewers[targets.indices], owner))
    return sparse.csr_array((targets.data[order], targets.indices[order], targets.indptr), targets.shape)


def category_profile(targets: NDArray, histories: NDArray) -> NDArray:
    """Scores how close the nearest history's tastes are, in what sets a target apart from the population."""
    mean = targets.mean(axis=0)
    targets, histories = unit(targets - mean), unit(histories - mean)
    return np.concatenate([(targets[rows] @ histories.T).max(axis=1) for rows in _blocks(len(targets), len(histories))])


def hidden_interest(targets: NDArray, hidden: NDArray, histories: NDArray) -> NDArray:
    """Scores how strongly the histories nearest to a target's other tastes point at the hidden category.

    Anyone's interests can be guessed from similar people's. The harm is what members lose beyond that.
    """
    categories = targets.shape[1] // 2  # the first half of the columns holds the positive events
    known = targets[:, :categories].copy()
    by_category = np.ascontiguousarray(unit(histories[:, :categories]).T)
    known[np.arange(len(known)), hidden] = 0
    shares = by_category**2
    norm_without_category = np.sqrt(np.maximum(1 - shares, 1e-6))
    mean_share = shares.mean(axis=1) + 1e-6
    scores = np.zeros(len(known))
    for rows in _blocks(len(known), len(histories)):
        closeness = known[rows] @ by_category / norm_without_category[hidden[rows]]
        for _ in range(_NEIGHBOURS):
            nearest = closeness.argmax(axis=1)
            scores[rows] += shares[hidden[rows], nearest] / mean_share[hidden[rows]]
            closeness[np.arange(len(nearest)), nearest] = -1
    return scores


def _rising_with(viewers: NDArray, values: NDArray, weights: NDArray) -> NDArray:
    """Returns the weighted isotonic regression of the values on the number of viewers."""
    from scipy.optimize import isotonic_regression  # slow to import

    group = np.unique(viewers, return_inverse=True)[1]
    totals = np.bincount(group, weights)
    return isotonic_regression(np.bincount(group, weights * values) / totals, weights=totals).x[group]


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    step = max(_CELLS_PER_BLOCK // columns, 1)
    return (slice(start, start + step) for start in range(0, rows, step))
