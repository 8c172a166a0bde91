"""Which categories a history likes: as its cohort does, and together as often as the members like them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.draw.roles import choose
from gist_data.synthesis.model import LIKED, OWN_PAIR, NoisyTastes, NoisyWindow, normalised, pair_weights

_RAKING_ROUNDS = 20
_FITTING_ROUNDS = 10
_STEP_SIZE = 0.6
# These are the standard deviations of normal priors on the log scale. They keep noisy pairs from moving rates far.
_BIAS_PRIOR_SIGMA = 0.5
_AFFINITY_PRIOR_SIGMA = 0.5
_RATE_OF_A_DROPPED_LIKE = 1e-6  # a like that was not kept comes back only when no other category is left


@dataclass
class Likes:
    """Draws the liked categories of one period."""

    rates: NDArray  # by cohort and category
    paired: NDArray  # the positions of the categories whose pairs were measured
    affinities: NDArray  # how much liking one paired category adds to another's logarithmic rate
    persistence: float

    def draw(self, cohorts: NDArray, counts: NDArray, was_liked: NDArray, rng: np.random.Generator) -> NDArray:
        """Marks `counts` categories in each row: first those kept from the period before, and then one at a time."""
        rates = self.rates[cohorts]
        is_liked = was_liked & (rates > 0)
        if is_liked.any():
            persists = is_liked & (rng.random(rates.shape) < self.persistence)
            is_liked = choose(persists.astype(float), counts, rng)
        rates *= np.where(was_liked, _RATE_OF_A_DROPPED_LIKE, 1) * ~is_liked
        while True:
            rows = np.flatnonzero((is_liked.sum(axis=1) < counts) & rates.any(axis=1))
            if not len(rows):
                return is_liked
            chosen = self._draw_one_more(rates[rows], is_liked[rows], rng)
            is_liked[rows, chosen] = True
            rates[rows, chosen] = 0

    def _draw_one_more(self, rates: NDArray, is_liked: NDArray, rng: np.random.Generator) -> NDArray:
        """Picks a category for each row, after scaling `rates` in place by their affinity with the likes so far."""
        paired_likes = is_liked[:, self.paired]
        damping = np.sqrt(np.maximum(paired_likes.sum(axis=1), 1))[:, None]
        rates[:, self.paired] *= np.exp(paired_likes @ self.affinities / damping)
        cumulative = np.cumsum(rates, axis=1)
        return (cumulative > rng.random((len(rates), 1)) * cumulative[:, -1:]).argmax(axis=1)


def fitted_likes(
    tastes: NoisyTastes,
    window: NoisyWindow,
    cohorts: NDArray,
    counts: NDArray,
    was_liked: NDArray,
    rng: np.random.Generator,
) -> Likes:
    """Draws likes for these trial histories again and again, and each time moves towards the measured pairs."""
    paired = np.array(window.paired)
    measured = np.array(window.pairs)
    first_rates = _raked_rates(window, tastes)
    biases = np.zeros(len(paired))
    likes = Likes(first_rates.copy(), paired, np.zeros(measured.shape), tastes.persistence)
    is_diagonal = np.eye(len(paired), dtype=bool)
    noise_variance = (tastes.pairs_sigma / np.where(is_diagonal, OWN_PAIR, 1)) ** 2
    for _ in range(_FITTING_ROUNDS):
        is_liked = likes.draw(cohorts, counts, was_liked, rng)
        if kept := (is_liked & was_liked).sum():
            # A history with fewer likes than before cannot keep them all, which the others make up for.
            likes.persistence = min(likes.persistence * tastes.persistence * was_liked.sum() / kept, 1)
        trial = is_liked[:, paired].astype(float)
        drawn = (trial.T * pair_weights(trial.sum(axis=1)) @ trial + 0.1) / len(trial)
        sampling_variance = np.maximum(drawn, measured) / len(trial) / 4
        variance = noise_variance + sampling_variance
        bias_step, affinity_step = _newton_steps(measured, drawn, variance, biases, likes.affinities)
        biases += _STEP_SIZE * np.clip(bias_step, -1, 1)
        likes.affinities += _STEP_SIZE * np.clip(affinity_step, -1, 1) * ~is_diagonal
        likes.rates[:, paired] = first_rates[:, paired] * np.exp(biases)
    return likes


def _newton_steps(
    measured: NDArray, drawn: NDArray, variance: NDArray, biases: NDArray, affinities: NDArray
) -> tuple[NDArray, NDArray]:
    """Returns Gauss-Newton steps for the biases and the affinities, under normal errors and normal priors."""
    slope = (drawn + np.maximum(measured, drawn)) / 2
    gradient = slope * (measured - drawn) / variance
    curvature = slope**2 / variance
    bias_gradient = gradient.sum(axis=1) - biases / _BIAS_PRIOR_SIGMA**2
    bias_step = bias_gradient / (curvature.sum(axis=1) + 1 / _BIAS_PRIOR_SIGMA**2)
    explained_by_biases = curvature * (bias_step + bias_step[:, None]) / 2
    affinity_gradient = gradient - explained_by_biases - affinities / _AFFINITY_PRIOR_SIGMA**2
    return bias_step, affinity_gradient / (curvature + 1 / _AFFINITY_PRIOR_SIGMA**2)


def _raked_rates(window: NoisyWindow, tastes: NoisyTastes) -> NDArray:
    """Rakes the cohorts' likes, so that they add up to the population's, which are measured with less noise."""
    rates = np.array(window.cohort_likes)
    wanted = normalised(np.array(window.category_shares[LIKED]))
    for _ in range(_RAKING_ROUNDS):
        rates = normalised(rates * wanted / np.maximum(tastes.cohort_shares @ rates, 1e-12), axis=1)
    return rates
