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
    rows = [
        sparse.diags_array(pair_weights(period_likes.sum(axis=1)))
        @ (period_likes[:, first] * period_likes[:, second])
        @ sparse.diags_array(scales)
        for period_likes in likes
    ]
    sums = noise.sum(sparse.hstack(rows), share).reshape(len(likes), -1) / scales
    pairs = np.zeros((len(likes), categories, categories))
    pairs[:, first, second] = pairs[:, second, first] = sums
    return pairs
