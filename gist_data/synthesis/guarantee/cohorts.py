"""Noisy cohorts: k-means on the categories that members like, with noise on every round's sums."""

from dataclasses import dataclass

import numpy as np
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
    likes: NDArray  # by cohort and cell


def measure_cohorts(
    likes: sparse.csr_array, usual: NDArray, members: float, min_users: int, noise: Noise, share: float
) -> NoisyCohorts:
    """`likes` has 1 where a member likes a cell, a period's category, and `usual` is each cell's noisy share."""
    counts = likes.sum(axis=1)
    points = sparse.csr_array(sparse.diags_array(1 / np.sqrt(np.maximum(counts, 1))) @ likes)[counts > 0]
    sigma = noise.sigma(share * _ROUNDS[-1])
    wanted = int(np.clip(members / max(_SIGMAS_A_COHORT * sigma, 2 * min_users), 1, _MOST_COHORTS))
    centres = _first_centres(usual, wanted)
    for part in _ROUNDS:
        nearest = (points @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T).argmax(axis=1)
        sums, sizes = _noisy_sums(points, nearest, len(centres), noise, share * part)
        is_kept = sizes >= min(min_users, sizes.max())
        centres = _denoised(sums[is_kept], usual, noise.sigma(share * part) / _LIKES_WEIGHT)
    return NoisyCohorts(normalised(np.maximum(sizes[is_kept], 1)), centres)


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
