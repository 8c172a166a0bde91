"""Which categories a history likes: as its cohort does, and together as often as the members like them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.draw.roles import choose
from gist_data.synthesis.model import LIKED, OWN_PAIR, NoisyTastes, NoisyWindow, normalised, pair_weights

_RAKING_ROUNDS, _FITTING_ROUNDS = 20, 10
_STEP = 0.6
_USUAL_BIAS, _USUAL_AFFINITY = 0.5, 0.5  # the spreads expected of their logarithms. Noisy pairs move them no further.


@dataclass
class Likes:
    """Of one period."""

    rates: NDArray  # by cohort and category
    paired: NDArray
    affinities: NDArray  # how much liking one paired category adds to another's logarithmic rate
    persistence: float

    def draw(self, cohorts: NDArray, counts: NDArray, was_liked: NDArray, rng: np.random.Generator) -> NDArray:
        """Marks `counts` categories in each row: first those kept from the period before, and then one at a time."""
        rates = self.rates[cohorts]
        is_liked = was_liked & (rates > 0)
        if is_liked.any():
            is_liked = choose(1.0 * (is_liked & (rng.random(rates.shape) < self.persistence)), counts, rng)
        rates *= np.where(was_liked, 1e-6, 1) * ~is_liked
        while len(rows := np.flatnonzero((is_liked.sum(axis=1) < counts) & rates.any(axis=1))):
            own, so_far = rates[rows], is_liked[rows][:, self.paired]
            own[:, self.paired] *= np.exp(
                so_far @ self.affinities / np.sqrt(np.maximum(so_far.sum(axis=1), 1))[:, None]
            )
            bounds = np.cumsum(own, axis=1)
            chosen = (bounds > rng.random((len(rows), 1)) * bounds[:, -1:]).argmax(axis=1)
            is_liked[rows, chosen], rates[rows, chosen] = True, 0
        return is_liked


def fitted_likes(
    tastes: NoisyTastes,
    window: NoisyWindow,
    cohorts: NDArray,
    counts: NDArray,
    was_liked: NDArray,
    rng: np.random.Generator,
) -> Likes:
    """Draws likes for these trial histories again and again, and each time moves towards the measured pairs."""
    paired, measured = np.array(window.paired), np.array(window.pairs)
    first_rates, biases = _raked_rates(window, tastes), np.zeros(len(paired))
    likes = Likes(first_rates.copy(), paired, np.zeros(measured.shape), tastes.persistence)
    is_own = np.eye(len(paired), dtype=bool)
    for _ in range(_FITTING_ROUNDS):
        trial = likes.draw(cohorts, counts, was_liked, rng)[:, paired].astype(float)
        drawn = (trial.T * pair_weights(trial.sum(axis=1)) @ trial + 0.1) / len(trial)
        variance = (tastes.pairs_sigma / np.where(is_own, OWN_PAIR, 1)) ** 2 + np.maximum(drawn, measured) / len(
            trial
        ) / 4
        # Newton steps, for normal errors and normal priors.
        slope = (drawn + np.maximum(measured, drawn)) / 2
        pull, weight = slope * (measured - drawn) / variance, slope**2 / variance
        shift = (pull.sum(axis=1) - biases / _USUAL_BIAS**2) / (weight.sum(axis=1) + 1 / _USUAL_BIAS**2)
        step = (pull - weight * (shift + shift[:, None]) / 2 - likes.affinities / _USUAL_AFFINITY**2) / (
            weight + 1 / _USUAL_AFFINITY**2
        )
        biases += _STEP * np.clip(shift, -1, 1)
        likes.affinities += _STEP * np.clip(step, -1, 1) * ~is_own
        likes.rates[:, paired] = first_rates[:, paired] * np.exp(biases)
    return likes


def _raked_rates(window: NoisyWindow, tastes: NoisyTastes) -> NDArray:
    """The cohorts' likes, scaled to add up to the population's, which are measured more surely."""
    rates, wanted = np.array(window.cohort_likes), normalised(np.array(window.category_shares[LIKED]))
    for _ in range(_RAKING_ROUNDS):
        rates = normalised(rates * wanted / np.maximum(tastes.cohort_shares @ rates, 1e-12), axis=1)
    return rates
