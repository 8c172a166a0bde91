"""Noisy cohorts: k-means on the categories that members like, with noise on every round's sums."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import normalised

_ROUND_SHARES = (0.2, 0.2, 0.6)  # how the k-means rounds divide the cohorts' budget. Only the last sums are kept.
_MEMBERS_PER_SIGMA = 35  # a cohort needs so many members for each unit of noise
_SIGMAS_ABOVE_THE_MINIMUM = 4.5  # so that a cohort with too few real members is almost never kept
MOST_COHORTS = 256
_SIZE_WEIGHT = 0.3  # the part of a member's unit vector that counts them. Their likes get the rest of its length.
_LIKES_WEIGHT = np.sqrt(1 - _SIZE_WEIGHT**2)
_SIGMAS_ABOVE_NOISE = 1.0


@dataclass(frozen=True)
class NoisyCohorts:
    members: NDArray  # noisy
    shares: NDArray
    segments: NDArray  # as positions in the noisy sizes
    likes: NDArray  # by cohort and cell
    true_members: NDArray  # only the checks read these exact counts. They choose nothing, and are no part of the fit.


def members_a_cohort(min_users: int, sigma: float) -> float:
    """Returns the cohort size to aim for. `sigma` is the noise that the cohorts' whole share would buy."""
    return max(_MEMBERS_PER_SIGMA * sigma / np.sqrt(_ROUND_SHARES[-1]), 2 * min_users)


def measure_cohorts(
    likes: sparse.csr_array,
    usual: NDArray,
    segment: NDArray,
    sizes: NDArray,
    min_users: int,
    noise: Noise,
    share: float,
) -> NoisyCohorts:
    """Clusters the members of each segment by spherical k-means, with noise on every round.

    A cell is one category in one period. `likes` has 1 where a member likes a cell, and `usual` is its noisy share.
    `segment` is each member's position in the noisy `sizes`. A segment of size 0 is left out.
    """
    counts = likes.sum(axis=1)
    is_used = (counts > 0) & (sizes[segment] > 0)
    points = sparse.csr_array(sparse.diags_array(1 / np.sqrt(np.maximum(counts, 1))) @ likes)[is_used]
    cohort_size = max(members_a_cohort(min_users, noise.sigma(share)), sizes.sum() / MOST_COHORTS)
    filled_segments = np.flatnonzero(sizes)
    first_centres = [_first_centres(usual, max(int(size / cohort_size), 1)) for size in sizes[filled_segments]]
    centres = np.concatenate(first_centres)
    cohort_segment = np.repeat(filled_segments, [len(block) for block in first_centres])

    for number, round_share in enumerate(_ROUND_SHARES, start=1):
        similarities = points @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T
        nearest = np.where(segment[is_used, None] == cohort_segment, similarities, -1).argmax(axis=1)
        sums, members = _noisy_sums(points, nearest, len(centres), noise, share * round_share)
        sigma = noise.sigma(share * round_share)
        fewest: float = min_users
        if number == len(_ROUND_SHARES):
            fewest += _SIGMAS_ABOVE_THE_MINIMUM * sigma / _SIZE_WEIGHT
        # Every segment keeps its largest cohort, however small that is.
        largest_in_segment = pd.Series(members).groupby(cohort_segment).transform("max").to_numpy()
        is_kept = members >= np.minimum(fewest, largest_in_segment)
        centres = _denoised(sums[is_kept], usual, sigma / _LIKES_WEIGHT)
        cohort_segment = cohort_segment[is_kept]
        members = np.maximum(members[is_kept], 1)

    shares = normalised(members * sizes[cohort_segment] / np.bincount(cohort_segment, members)[cohort_segment])
    is_alone = np.bincount(cohort_segment)[cohort_segment] == 1  # such a cohort stands for its whole segment
    in_segment = np.bincount(segment, minlength=len(sizes))[cohort_segment]
    in_cohort = np.bincount(nearest, minlength=len(is_kept))[is_kept]
    return NoisyCohorts(members, shares, cohort_segment, centres, np.where(is_alone, in_segment, in_cohort))


def _first_centres(usual: NDArray, count: int) -> NDArray:
    """Deals the cells out from the most liked down, so that each centre starts with a similar share of the members.

    Where the members can fill more cohorts than there are cells, the others start at the likeliest pairs of cells.
    """
    order = np.argsort(-usual, kind="stable")
    centres = np.zeros((min(count, len(usual)), len(usual)))
    totals = np.zeros(len(centres))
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
    """Returns each cohort's noisy sum of likes and its noisy size, which one query measures together."""
    rows = sparse.hstack([_LIKES_WEIGHT * points, np.full((points.shape[0], 1), _SIZE_WEIGHT)], format="coo")
    width = rows.shape[1]
    placed = sparse.csr_array(
        (rows.data, (rows.row, cohort[rows.row] * width + rows.col)), (len(cohort), cohorts * width)
    )
    sums = noise.sum(placed, share).reshape(cohorts, width)
    return sums[:, :-1] / _LIKES_WEIGHT, sums[:, -1] / _SIZE_WEIGHT


def _denoised(sums: NDArray, usual: NDArray, sigma: float) -> NDArray:
    """Shrinks the sums that stand above the noise, and spreads the remainder as the population's likes are spread."""
    clear = np.where(sums > _SIGMAS_ABOVE_NOISE * sigma, sums - sigma**2 / np.maximum(sums, 1e-9), 0)
    remainder = np.maximum(sums.sum(axis=1) - clear.sum(axis=1), 0.1 * clear.sum(axis=1) + 1e-6)
    return normalised(clear + remainder[:, None] * normalised(usual + 1e-9), axis=1)
