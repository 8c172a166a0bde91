"""Histories' events by category and signal, with the sampler tuned on trial draws until it gives what was measured."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.synthesis.draw.roles import choose, keep_within_pools, mend_interests, spread_events
from gist_data.synthesis.model import LIKED, SHUNNED, STRAY, Figure, NoisyWindow, likes_group, normalised

_FITTING_ROUNDS = 3
_FIRST_SIZE_LIMITS = (0.5, 2)
_CORRECTION_LIMITS = (0.6, 1.6)  # how far one round of fitting may scale a weight
_UNEVENNESS_LIMITS = (0.02, 1.5)
_UNEVENNESS_PER_FOCUS = 2.5
_NOISIEST_FOCUS = 0.05

Traits = dict[str, NDArray]


@dataclass
class Counts:
    """Draws the event counts of one period. Each array has one entry for each category."""

    window: NoisyWindow
    style_evenness: float
    rule: EvidenceRule
    room: NDArray  # the most events that a history can have on the category's items
    sizes: NDArray  # the category's relative weight in a history that likes it
    strays: NDArray  # its relative weight in a history that neither likes nor dislikes it
    unevenness: float = 0.25  # the variance of a random factor on each of those weights

    def draw(self, traits: Traits, is_liked: NDArray, style_draws: NDArray, rng: np.random.Generator) -> NDArray:
        """Returns event counts by history, category and signal. `style_draws` are uniform, by history and signal."""
        window = self.window
        is_shunned = choose(np.array(window.category_shares[SHUNNED]) * ~is_liked, traits["dislikes"], rng)
        signal_mix = np.array(window.signal_shares).sum(axis=1)[likes_group(traits["likes"])]
        # A history's own mix of signals is a Dirichlet draw, made of gamma variates that are scaled to a mean of 1.
        shape = self.style_evenness * signal_mix + 1e-3
        styles = gammaincinv(shape, style_draws) / shape + 1e-9
        counts = spread_events(
            window,
            traits["events"],
            is_liked * self.sizes,
            is_shunned,
            styles,
            self.strays,
            rng,
            unevenness=self.unevenness,
        )
        keep_within_pools(counts, self.room, window.traits["events"].edges[0], rng)
        mend_interests(counts, is_liked, self.strays, self.room, self.rule, rng, repeat_share=window.repeat_share)
        return counts

    def fit_to_shares(self, traits: Traits, is_liked: NDArray, focus: Figure | None, rng: np.random.Generator) -> None:
        """Tunes the weights on these trial histories, towards the members' shares of events by category.

        `focus` is the chance that two of a member's events are in the same category.
        """
        measured = np.array(self.window.category_shares)
        smoothing = 0.5 / len(is_liked)
        wanted_liked = measured[LIKED]
        wanted_others = measured[SHUNNED] + measured[STRAY]
        liked_at_equal_sizes = normalised(is_liked, axis=1).mean(axis=0) * wanted_liked.sum()
        self.sizes = np.clip((wanted_liked + smoothing) / (liked_at_equal_sizes + smoothing), *_FIRST_SIZE_LIMITS)
        for _ in range(_FITTING_ROUNDS):
            counts = self.draw(traits, is_liked, rng.random((len(is_liked), len(SIGNALS))), rng)
            shares = normalised(counts.sum(axis=2), axis=1)
            drawn_liked = (shares * is_liked).mean(axis=0)
            drawn_others = (shares * ~is_liked).mean(axis=0)
            self.sizes *= _correction(wanted_liked, drawn_liked, 10 * smoothing)
            self.strays = self.strays * _correction(wanted_others, drawn_others, smoothing)
            if focus and focus.sigma < _NOISIEST_FOCUS * focus.mean:
                step = _UNEVENNESS_PER_FOCUS * (focus.mean / _focus(counts.sum(axis=2)) - 1)
                self.unevenness = float(np.clip(self.unevenness + step, *_UNEVENNESS_LIMITS))


def _focus(events: NDArray) -> float:
    lengths = events.sum(axis=1)
    return float(np.mean((events * (events - 1)).sum(axis=1) / np.maximum(lengths * (lengths - 1), 1))) + 1e-9


def _correction(wanted: NDArray, drawn: NDArray, smoothing: float) -> NDArray:
    """Returns the factors for one damped step of iterative proportional fitting."""
    return np.clip((wanted + smoothing) / (drawn + smoothing), *_CORRECTION_LIMITS)
