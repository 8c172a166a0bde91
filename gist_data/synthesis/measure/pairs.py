"""How often two categories are liked together. Cohorts alone keep too little of that."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import OWN_PAIR, pair_weights

MOST_PAIRED = 64


def measure_pairs(likes: list[sparse.csr_array], noise: Noise, share: float) -> NDArray:
    """Returns noisy sums by period and two categories. `likes` has a matrix for each period, with a row a member."""
    categories = likes[0].shape[1]
    first, second = np.triu_indices(categories)
    scales = np.where(first == second, OWN_PAIR, 1) / np.sqrt(len(likes))
    column_of = np.zeros((categories, categories), dtype=np.int64)
    column_of[first, second] = np.arange(len(first))
    rows = []
    for period_likes in likes:
        member, one, other = _pairs_of(period_likes)
        columns = column_of[one, other]
        weights = pair_weights(period_likes.sum(axis=1))[member] * scales[columns]
        rows.append(sparse.csr_array((weights, (member, columns)), (period_likes.shape[0], len(first))))
    sums = noise.sum(sparse.hstack(rows), share).reshape(len(likes), -1) / scales
    pairs = np.zeros((len(likes), categories, categories))
    pairs[:, first, second] = pairs[:, second, first] = sums
    return pairs


def _pairs_of(likes: sparse.csr_array) -> tuple[NDArray, NDArray, NDArray]:
    """Lists each member's pairs of liked categories, the lower one first, and each like with itself."""
    member, category = np.nonzero(likes.toarray())
    partners = np.searchsorted(member, member, "right") - np.arange(len(member))
    one = np.repeat(np.arange(len(member)), partners)
    other = one + np.arange(len(one)) - np.repeat(np.cumsum(partners) - partners, partners)
    return member[one], category[one], category[other]
