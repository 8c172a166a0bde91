"""95% intervals for means over histories. Histories of one cohort are alike, so whole cohorts are resampled."""

from collections.abc import Sequence

import numpy as np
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
    rng = np.random.default_rng(0)
    means = [
        sums[drawn].sum() / sizes[drawn].sum() for drawn in (rng.integers(count, size=count) for _ in range(_RESAMPLES))
    ]
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    return np.quantile(means, [tail, 1 - tail]).tolist()
