"""Noisy cohorts: k-means on the categories that members like, with noise on every round's sums."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import normalised

_ROUNDS = (0.2, 0.2, 0.6)  # of the cohorts' share. Only the last round's sums are kept.
_SIGMAS_A_COHORT = 35  # members
_SIGMAS_ABOVE_THE_MINIMUM = 4.5  # so that a cohort with too few real members is as good as never kept
MOST_COHORTS = 256
_SIZE_WEIGHT = 0.3  # of a member's vector; their likes get the rest of its length
_LIKES_WEIGHT = np.sqrt(1 - _SIZE_WEIGHT**2)
_SIGMAS_OF_A_SIGNAL = 1.0


@dataclass(frozen=True)
class NoisyCohorts:
    members: NDArray  # noisy
    shares: NDArray
    segments: NDArray  # as positions in the noisy sizes
    likes: NDArray  # by cohort and cell
    true_members: NDArray  # for the suite. They choose nothing, and are no part of the fit.


def members_a_cohort(min_users: int, sigma: float) -> float:
    """`sigma` is the noise that the cohorts' whole share would buy."""
    return max(_SIGMAS_A_COHORT * sigma / np.sqrt(_ROUNDS[-1]), 2 * min_users)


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
    size = max(members_a_cohort(min_users, noise.sigma(share)), sizes.sum() / MOST_COHORTS)
    first = {own: _first_centres(usual, max(int(sizes[own] / size), 1)) for own in np.flatnonzero(sizes)}
    centres, homes = np.concatenate(list(first.values())), np.repeat(list(first), list(map(len, first.values())))
    for part in _ROUNDS:
        fits = points @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T
        nearest = np.where(segment[is_used, None] == homes, fits, -1).argmax(axis=1)
        sums, members = _noisy_sums(points, nearest, len(centres), noise, share * part)
        sigma = noise.sigma(share * part)
        fewest = min_users + (part == _ROUNDS[-1]) * _SIGMAS_ABOVE_THE_MINIMUM * sigma / _SIZE_WEIGHT
        is_kept = members >= np.minimum(fewest, pd.Series(members).groupby(homes).transform("max").to_numpy())
        centres = _denoised(sums[is_kept], usual, sigma / _LIKES_WEIGHT)
        homes, members = homes[is_kept], np.maximum(members[is_kept], 1)
    shares = normalised(members * sizes[homes] / np.bincount(homes, members)[homes])
    is_alone = np.bincount(homes)[homes] == 1  # then it stands for its whole segment
    in_segment = np.bincount(segment, minlength=len(sizes))[homes]
    true_members = np.where(is_alone, in_segment, np.bincount(nearest, minlength=len(is_kept))[is_kept])
    return NoisyCohorts(members, shares, homes, centres, true_members)


def _first_centres(usual: NDArray, count: int) -> NDArray:
    """The cells are dealt out from the most liked down, so each centre starts with a like share of the members.

    Where the members can fill more cohorts than there are cells, the others start at the likeliest pairs of cells.
    """
    order = np.argsort(-usual, kind="stable")
    centres, totals = np.zeros((min(count, len(usual)), len(usual))), np.zeros(min(count, len(usual)))
    for cell in order:
        centre = totals.argmin()
        centres[centre, cell] = usual[cell] + 1e-9
        totals[centre] += usual[cell] + 1e-9
    if count <= len(usual):
        return centres
    first, second = np.triu_indices(len(usual), k=1)
    pairs = np.argsort(-usual[first] * usual[second], kind="stable")[: count - len(usual)]
    return np.vstack([centres, np.eye(len(usual))[first[pairs]] + np.eye(len(usual))[second[pairs]]])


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
