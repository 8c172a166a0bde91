"""95% intervals for means over histories. Histories of one cohort are alike, so whole cohorts are resampled."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, stdtrit

COHORTS_TO_TELL_APART = 6  # five agree by chance one time in sixteen
_RESAMPLES = 2_000
_MOST_RESAMPLED = 1_000  # cohorts. With more, a mean is as good as normal.


def clustered_interval(
    values: Sequence[float], cohorts: Sequence[str], *, bounds: tuple[float, float] = (0, 1)
) -> list[float]:
    """Returns a percentile bootstrap's interval, widened as Student's t is for few cohorts.

    One cohort says nothing, so it gives `bounds`.
    """
    sums, sizes = _by_cohort(np.array([values], dtype=float), cohorts)
    if len(sizes) < 2:
        return [min([bounds[0], *values]), max([bounds[1], *values])]
    return _intervals(sums, sizes)[0].tolist()


def paired_intervals(differences: NDArray, cohorts: Sequence[str]) -> NDArray:
    """Returns an interval for each row of differences.

    It holds 0 unless enough cohorts differ for chance not to explain them. To the last bit, it does not depend on the
    other rows.
    """
    sums, sizes = _by_cohort(differences, cohorts)
    if len(sizes) < 2:
        return np.tile([-1.0, 1.0], (len(sums), 1))
    low, high = _intervals(sums, sizes).T
    is_unsure = np.count_nonzero(sums.round(9), axis=1) < COHORTS_TO_TELL_APART
    return np.column_stack(
        [np.where(is_unsure, np.minimum(low, 0), low), np.where(is_unsure, np.maximum(high, 0), high)]
    )


def standard_errors(values: NDArray, cohorts: Sequence[str]) -> NDArray:
    """Returns the standard error of each row's mean."""
    return _errors(*_by_cohort(values, cohorts))


def _errors(sums: NDArray, sizes: NDArray) -> NDArray:
    means = sums.sum(axis=1, keepdims=True) / sizes.sum()
    return np.linalg.norm(sums - means * sizes, axis=1) / sizes.sum()


def _by_cohort(values: NDArray, cohorts: Sequence[str]) -> tuple[NDArray, NDArray]:
    """Returns each row's sum over every cohort, and the cohorts' sizes."""
    cohort = np.unique(cohorts, return_inverse=True)[1]
    membership = sparse.csr_array((np.ones(len(cohort)), (np.arange(len(cohort)), cohort)))
    return np.ascontiguousarray(values @ membership), np.bincount(cohort)


def _intervals(sums: NDArray, sizes: NDArray) -> NDArray:
    count = len(sizes)
    reach = -np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025)
    if count > _MOST_RESAMPLED:
        means = sums.sum(axis=1, keepdims=True) / sizes.sum()
        return means + reach * _errors(sums, sizes)[:, None] * [-1, 1]
    drawn = _times_drawn(count)
    resampled = (sums[:, None] @ drawn.T)[:, 0]  # row by row, since one large product rounds by its shape
    return np.quantile(resampled / (drawn @ sizes), [ndtr(-reach), ndtr(reach)], axis=1).T


@functools.lru_cache(maxsize=16)
def _times_drawn(cohorts: int) -> NDArray:
    """Returns how often each resample holds each cohort."""
    rng = np.random.default_rng(0)
    return np.array(
        [np.bincount(rng.integers(cohorts, size=cohorts), minlength=cohorts) for _ in range(_RESAMPLES)], float
    )
