"""Histories' events by category and signal, with the sampler tuned on trial draws until it gives what was measured."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from gist_data.evidence import EvidenceRule
from gist_data.synthesis.draw.roles import choose, keep_within_pools, mend_interests, spread_events
from gist_data.synthesis.model import LIKED, SHUNNED, STRAY, NoisyWindow, likes_group, normalised

_FITTING_ROUNDS = 3

Traits = dict[str, NDArray]


@dataclass
class Counts:
    """Of one period. The arrays are by category."""

    window: NoisyWindow
    style_evenness: float
    rule: EvidenceRule
    room: NDArray  # the most events that a history can have on the category's items
    sizes: NDArray  # relative to each other, where a category is liked
    strays: NDArray

    def draw(self, traits: Traits, is_liked: NDArray, style_draws: NDArray, rng: np.random.Generator) -> NDArray:
        """By history, category and signal. `style_draws` are uniform, by history and signal."""
        window = self.window
        is_shunned = choose(np.array(window.category_shares[SHUNNED]) * ~is_liked, traits["dislikes"], rng)
        signal_mix = np.array(window.signal_shares).sum(axis=1)[likes_group(traits["likes"])]
        shape = self.style_evenness * signal_mix + 1e-3
        styles = gammaincinv(shape, style_draws) / shape + 1e-9
        counts = spread_events(window, traits["events"], is_liked * self.sizes, is_shunned, styles, self.strays, rng)
        keep_within_pools(counts, self.room, window.traits["events"].edges[0], rng)
        mend_interests(counts, is_liked, self.strays, self.room, self.rule, rng)
        return counts

    def fit_to_shares(self, traits: Traits, is_liked: NDArray, rng: np.random.Generator) -> None:
        """Tunes `sizes` and `strays` on these trial histories, towards the members' shares of events by category."""
        measured, slack = np.array(self.window.category_shares), 0.5 / len(is_liked)
        wanted_liked, wanted_others = measured[LIKED], measured[SHUNNED] + measured[STRAY]
        self.sizes = (wanted_liked + slack) / (normalised(is_liked, axis=1).mean(axis=0) * wanted_liked.sum() + slack)
        self.sizes = np.clip(self.sizes, 0.5, 2)
        for _ in range(_FITTING_ROUNDS):
            counts = self.draw(traits, is_liked, rng.random((len(is_liked), 4)), rng)
            shares = normalised(counts.sum(axis=2), axis=1)
            liked, others = (shares * is_liked).mean(axis=0), (shares * ~is_liked).mean(axis=0)
            self.sizes *= np.clip((wanted_liked + 10 * slack) / (liked + 10 * slack), 0.6, 1.6)
            self.strays = self.strays * np.clip((wanted_others + slack) / (others + slack), 0.6, 1.6)
