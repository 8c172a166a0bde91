"""Noisy cohorts: k-means on the categories that members like, with noise on every round's sums."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.synthesis.guarantee.noise import Noise
from gist_data.synthesis.statistics import normalised

_ROUNDS = (0.2, 0.2, 0.6)  # of the cohorts' share. Only the last round's sums are kept.
_SIGMAS_A_COHORT = 35  # members
_MOST_COHORTS = 256
_SIZE_WEIGHT = 0.3  # of a member's vector; their likes get the rest of its length
_LIKES_WEIGHT = np.sqrt(1 - _SIZE_WEIGHT**2)
_SIGMAS_OF_A_SIGNAL = 1.0


@dataclass(frozen=True)
class NoisyCohorts:
    shares: NDArray
    segments: NDArray  # as positions in the noisy sizes
    likes: NDArray  # by cohort and cell


def members_a_cohort(min_users: int, noise: Noise, share: float) -> float:
    return max(_SIGMAS_A_COHORT * noise.sigma(share * _ROUNDS[-1]), 2 * min_users)


def measure_cohorts(
    likes: sparse.csr_array,
    usual: NDArray,
    segment: NDArray,
    sizes: NDArray,
    min_users: int,
    noise: Noise,
    share: float,
) -> NoisyCohorts:
    """`likes` has 1 where a member likes a cell, a period's category, and `usual` is each cell's noisy share.

    `segment` is each member's position in the noisy `sizes`. A segment of size 0 is left out.
    """
    counts = likes.sum(axis=1)
    is_used = (counts > 0) & (sizes[segment] > 0)
    points = sparse.csr_array(sparse.diags_array(1 / np.sqrt(np.maximum(counts, 1))) @ likes)[is_used]
    size = max(members_a_cohort(min_users, noise, share), sizes.sum() / _MOST_COHORTS)
    first = {own: _first_centres(usual, max(int(sizes[own] / size), 1)) for own in np.flatnonzero(sizes)}
    centres, homes = np.concatenate(list(first.values())), np.repeat(list(first), list(map(len, first.values())))
    for part in _ROUNDS:
        fits = points @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T
        nearest = np.where(segment[is_used, None] == homes, fits, -1).argmax(axis=1)
        sums, members = _noisy_sums(points, nearest, len(centres), noise, share * part)
        is_kept = members >= np.minimum(min_users, pd.Series(members).groupby(homes).transform("max").to_numpy())
        centres = _denoised(sums[is_kept], usual, noise.sigma(share * part) / _LIKES_WEIGHT)
        homes, members = homes[is_kept], np.maximum(members[is_kept], 1)
    return NoisyCohorts(normalised(members * sizes[homes] / np.bincount(homes, members)[homes]), homes, centres)


def _first_centres(usual: NDArray, count: int) -> NDArray:
    """The cells are dealt out from the most liked down, so each centre starts with a like share of the members."""
    order = np.argsort(-usual, kind="stable")
    count = min(count, len(usual))
    centres, totals = np.zeros((count, len(usual))), np.zeros(count)
    for cell in order:
        centre = totals.argmin()
        centres[centre, cell] = usual[cell] + 1e-9
        totals[centre] += usual[cell] + 1e-9
    return centres


def _noisy_sums(
    points: sparse.csr_array, cohort: NDArray, cohorts: int, noise: Noise, share: float
) -> tuple[NDArray, NDArray]:
    rows = sparse.hstack([_LIKES_WEIGHT * points, np.full((points.shape[0], 1), _SIZE_WEIGHT)], format="coo")
    width = rows.shape[1]
    placed = sparse.csr_array(
        (rows.data, (rows.row, cohort[rows.row] * width + rows.col)), (len(cohort), cohorts * width)
    )
    sums = noise.sum(placed, share).reshape(cohorts, width)
    return sums[:, :-1] / _LIKES_WEIGHT, sums[:, -1] / _SIZE_WEIGHT


def _denoised(sums: NDArray, usual: NDArray, sigma: float) -> NDArray:
    """What stands above the noise stays. The rest of a cohort's total is spread as the population's likes are."""
    clear = np.where(sums > _SIGMAS_OF_A_SIGNAL * sigma, sums - sigma**2 / np.maximum(sums, 1e-9), 0)
    rest = np.maximum(sums.sum(axis=1) - clear.sum(axis=1), 0.1 * clear.sum(axis=1) + 1e-6)
    return normalised(clear + rest[:, None] * normalised(usual + 1e-9), axis=1)
