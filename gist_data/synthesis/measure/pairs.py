"""How often two categories are liked together. Cohorts alone keep too little of that."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import OWN_PAIR, pair_weights

MOST_PAIRED = 64


def measure_pairs(likes: list[sparse.csr_array], noise: Noise, share: float) -> NDArray:
    """Noisy sums by period and two categories. `likes` has a row for each member, and one matrix for each period."""
    first, second = np.triu_indices(likes[0].shape[1])
    scales = np.where(first == second, OWN_PAIR, 1) / np.sqrt(len(likes))
    rows = [
        sparse.diags_array(pair_weights(own.sum(axis=1)))
        @ (own[:, first] * own[:, second])
        @ sparse.diags_array(scales)
        for own in likes
    ]
    sums = noise.sum(sparse.hstack(rows), share).reshape(len(likes), -1) / scales
    pairs = np.zeros((len(likes), *[likes[0].shape[1]] * 2))
    pairs[:, first, second] = pairs[:, second, first] = sums
    return pairs
