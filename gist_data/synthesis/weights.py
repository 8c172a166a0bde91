"""Which items may be released, and how often each is drawn. Only their noisy counts decide."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from gist_data.synthesis.model import normalised
from gist_data.synthesis.viewers import MOST_FROM_ONE_USER

_CHANCE_OF_AN_UNWATCHED_ITEM = 0.005  # that any at all passes, whatever the catalogue's size
_SIGMAS_ABOVE_FEW_VIEWERS = 3
_SIGMA_OF_WEIGHTS = 4.0
_LOWEST_WEIGHT = 5.0
_THRESHOLD_SHARE_PER_PERIOD = 1 / 3  # an item that passes is drawn only in periods where it reaches this much
_FEWEST_PUBLIC_ITEMS = 20_000
_GRID_POINTS = 24
_EM_ROUNDS = 60


def item_weights(
    clipped_views: NDArray, sigma: float, *, min_viewers: int, rng: np.random.Generator, more_noise: float = 1
) -> NDArray:
    """Returns weights by period and item, with 0 for what may not be drawn. `clipped_views` have noise of size `sigma`.

    An item must pass two tests. Its count must stand far above the noise, which keeps out what hardly anyone watched.
    A sharp threshold would tell of the viewers of items that only just pass, and thousands of histories show a weight
    almost exactly. So the count is then blurred much more, and what remains must be large enough to be its weight.

    `more_noise` multiplies all noise and both thresholds.
    """
    selection_noise, weight_noise = rng.normal(size=(2, *clipped_views.shape))
    weights_sigma = max(_SIGMA_OF_WEIGHTS, sigma)
    blur = weight_noise * np.sqrt(weights_sigma**2 - sigma**2)
    raised = clipped_views + selection_noise * sigma * np.sqrt(more_noise**2 - 1)
    blurred = raised + more_noise * blur
    if not min_viewers:
        return _expected_views(blurred, more_noise * weights_sigma) * _most_watched(clipped_views + blur, weights_sigma)
    base_threshold = threshold_of(sigma, clipped_views.shape, min_viewers)
    threshold = threshold_of(more_noise * sigma, clipped_views.shape, min_viewers)
    passes = (_evidence(clipped_views) > base_threshold) & (_evidence(raised) > threshold)
    passes &= _evidence(blurred) > more_noise * _LOWEST_WEIGHT
    period_threshold = _THRESHOLD_SHARE_PER_PERIOD * threshold
    return np.where(passes & (raised > period_threshold), np.maximum(blurred, period_threshold), 0)


def threshold_of(sigma: float, shape: tuple[int, ...], min_viewers: int) -> float:
    """Returns a count far above the noise, and above all that too few viewers could add. `shape` is periods, items."""
    periods, items = shape
    comparisons = items * (2 * periods - 1)  # a Bonferroni correction, for each period and for their sum
    above_noise = -sigma * float(ndtri(_CHANCE_OF_AN_UNWATCHED_ITEM / comparisons))
    above_few_viewers = (min_viewers - 1) * MOST_FROM_ONE_USER * np.sqrt(periods) + _SIGMAS_ABOVE_FEW_VIEWERS * sigma
    return max(above_noise, above_few_viewers)


def _evidence(clipped_views: NDArray) -> NDArray:
    """Returns each item's count in its best period, or in all together if that is larger at the same noise."""
    return np.maximum(clipped_views.max(axis=0), clipped_views.sum(axis=0) / np.sqrt(len(clipped_views)))


def _most_watched(clipped_views: NDArray, sigma: float) -> NDArray:
    """Marks the most watched items. The tail of a huge catalogue would take long to embed, and hardly be drawn."""
    evidence = _evidence(clipped_views)
    count = max(2 * int(np.count_nonzero(evidence > 3 * sigma)), _FEWEST_PUBLIC_ITEMS)
    return evidence >= np.sort(evidence)[-min(count, len(evidence))]


def _expected_views(clipped_views: NDArray, sigma: float) -> NDArray:
    """Returns the posterior mean of each noisy count, so that noise does not make rare items popular.

    This is empirical Bayes: the prior is fitted on a grid by expectation maximisation.
    """
    true_views = sigma * np.geomspace(0.002, 10, _GRID_POINTS)
    edges = sigma * np.linspace(-5, 7, 61)
    bin_centres = (edges[1:] + edges[:-1]) / 2
    likelihoods = np.exp(-0.5 * ((bin_centres[:, None] - true_views) / sigma) ** 2)
    likelihoods[-1] += true_views > edges[-1]
    counts = np.histogram(np.clip(clipped_views, edges[0], edges[-1]), edges)[0] + 1e-3
    prior = np.ones(_GRID_POINTS)
    for _ in range(_EM_ROUNDS):
        prior = counts @ normalised(likelihoods * prior, axis=1)
    expected = normalised(likelihoods * prior, axis=1) @ true_views
    return np.where(clipped_views > 5 * sigma, clipped_views, np.interp(clipped_views, bin_centres, expected))
