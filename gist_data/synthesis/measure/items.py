"""Noisy counts for every item of the catalogue, viewed or not, and of the users."""

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import NoisyItems

COUNTS_SHARE = 0.97  # the count of users gets the rest


def measure_items(says: NDArray, is_eligible: NDArray, noise: Noise) -> NoisyItems:
    """`says` is by period and item, and `is_eligible` has an entry for each user outside the control."""
    noisy_says = noise.add_to(says.ravel(), COUNTS_SHARE).reshape(says.shape)
    eligible, light = noise.sum(np.column_stack([is_eligible, ~is_eligible]), 1 - COUNTS_SHARE)
    return NoisyItems(
        says=noisy_says.round(3).tolist(),
        sigma=noise.sigma(COUNTS_SHARE),
        users=max(eligible + light, 1),
        eligible_users=eligible,
    )
