"""95% intervals for means over histories. Histories of one cohort are alike, so whole cohorts are resampled."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

_RESAMPLES = 2_000


def clustered_interval(
    values: Sequence[float], cohorts: Sequence[str], *, bounds: tuple[float, float] = (0, 1)
) -> list[float]:
    """A percentile bootstrap, widened as Student's t is for few cohorts. One cohort says nothing: it gives `bounds`."""
    names, cohort = np.unique(cohorts, return_inverse=True)
    count = len(names)
    if count < 2:
        return [min([bounds[0], *values]), max([bounds[1], *values])]
    sums, sizes = np.bincount(cohort, values), np.bincount(cohort)
    drawn = _times_drawn(count)
    means = drawn @ sums / (drawn @ sizes)
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    return np.quantile(means, [tail, 1 - tail]).tolist()


@functools.lru_cache(maxsize=2)
def _times_drawn(cohorts: int) -> NDArray:
    """How often each resample holds each cohort."""
    rng = np.random.default_rng(0)
    return np.array(
        [np.bincount(rng.integers(cohorts, size=cohorts), minlength=cohorts) for _ in range(_RESAMPLES)], float
    )
