"""Noisy counts for every item of the catalogue, viewed or not, and of the users."""

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import NoisyItems
from gist_data.synthesis.viewers import UNIT

COUNTS_SHARE = 0.97  # the count of users gets the rest


def measure_items(clipped_views: NDArray, eligible_users: int, light_users: int, noise: Noise) -> NoisyItems:
    """`clipped_views` is by period and item, and each user outside the control is in one of the counts."""
    noisy_views = noise.add_to(clipped_views.ravel(), COUNTS_SHARE).reshape(clipped_views.shape)
    eligible, light = noise.add_to(UNIT * np.array([eligible_users, light_users]), 1 - COUNTS_SHARE)
    return NoisyItems(
        clipped_views=noisy_views.round(3).tolist(),
        sigma=noise.sigma(COUNTS_SHARE),
        users=max(eligible + light, 1),
        eligible_users=eligible,
    )
