"""Which items may be released, and how often each is drawn. Only their noisy counts decide."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from gist_data.synthesis.model import normalised
from gist_data.synthesis.viewers import MOST_SAY

_CHANCE_OF_AN_UNWATCHED_ITEM = 0.005  # that any at all passes, whatever the catalogue's size
_SIGMAS_ABOVE_FEW_VIEWERS = 3
_SIGMA_OF_WEIGHTS, _LOWEST_WEIGHT = 4.0, 5.0
_OF_THE_THRESHOLD_IN_A_PERIOD = 1 / 3
_FEWEST_PUBLIC_ITEMS = 20_000
_GRID_POINTS, _PRIOR_ROUNDS = 24, 60


def item_weights(
    says: NDArray, sigma: float, *, min_viewers: int, rng: np.random.Generator, more_noise: float = 1
) -> NDArray:
    """By period and item, with 0 for what may not be drawn. `says` have noise of size `sigma`.

    An item must pass two tests. Its count must stand far above the noise, which keeps out what hardly anyone watched.
    A sharp threshold would tell of the viewers of items that only just pass, and thousands of histories show a weight
    almost exactly. So the count is then blurred much more, and what remains must be large enough to be its weight.

    `more_noise` multiplies all noise and both thresholds.
    """
    to_choose, to_weigh = rng.normal(size=(2, *says.shape))
    weights_sigma = max(_SIGMA_OF_WEIGHTS, sigma)
    blur = to_weigh * np.sqrt(weights_sigma**2 - sigma**2)
    raised = says + to_choose * sigma * np.sqrt(more_noise**2 - 1)
    blurred = raised + more_noise * blur
    if not min_viewers:
        return _expected_says(blurred, more_noise * weights_sigma) * _most_watched(says + blur, weights_sigma)
    lowest, threshold = (threshold_of(own, says.shape, min_viewers) for own in (sigma, more_noise * sigma))
    passes = (_evidence(says) > lowest) & (_evidence(raised) > threshold)
    passes &= _evidence(blurred) > more_noise * _LOWEST_WEIGHT
    in_a_period = _OF_THE_THRESHOLD_IN_A_PERIOD * threshold
    return np.where(passes & (raised > in_a_period), np.maximum(blurred, in_a_period), 0)


def threshold_of(sigma: float, shape: tuple[int, ...], min_viewers: int) -> float:
    """Far above the noise, and above all that too few viewers could add. `shape` is periods by items."""
    periods, items = shape
    chances = items * (2 * periods - 1)
    return max(
        -sigma * float(ndtri(_CHANCE_OF_AN_UNWATCHED_ITEM / chances)),
        (min_viewers - 1) * MOST_SAY * np.sqrt(periods) + _SIGMAS_ABOVE_FEW_VIEWERS * sigma,
    )


def _evidence(says: NDArray) -> NDArray:
    """An item's say in its best period, or in all together, scaled to the same noise."""
    return np.maximum(says.max(axis=0), says.sum(axis=0) / np.sqrt(len(says)))


def _most_watched(says: NDArray, sigma: float) -> NDArray:
    """The tail of a huge catalogue would take long to embed, and hardly be drawn."""
    evidence = _evidence(says)
    count = max(2 * int(np.count_nonzero(evidence > 3 * sigma)), _FEWEST_PUBLIC_ITEMS)
    return evidence >= np.sort(evidence)[-min(count, len(evidence))]


def _expected_says(says: NDArray, sigma: float) -> NDArray:
    """Empirical Bayes: the true say to expect for each noisy one. Otherwise luck would make rare items popular."""
    true_says = sigma * np.geomspace(0.002, 10, _GRID_POINTS)
    edges = sigma * np.linspace(-5, 7, 61)
    seen = (edges[1:] + edges[:-1]) / 2
    likelihoods = np.exp(-0.5 * ((seen[:, None] - true_says) / sigma) ** 2)
    likelihoods[-1] += true_says > edges[-1]
    counts, prior = np.histogram(np.clip(says, edges[0], edges[-1]), edges)[0] + 1e-3, np.ones(_GRID_POINTS)
    for _ in range(_PRIOR_ROUNDS):
        prior = counts @ normalised(likelihoods * prior, axis=1)
    expected = normalised(likelihoods * prior, axis=1) @ true_says
    return np.where(says > 5 * sigma, says, np.interp(says, seen, expected))
