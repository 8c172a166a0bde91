"""Many histories' events by category and signal, from noisy statistics. Every array has a row for each history."""

import numpy as np
from numpy.typing import NDArray

from gist_data.evidence import EXPLICIT_POSITIVE, IMPLICIT_POSITIVE, EvidenceRule, positives
from gist_data.synthesis.model import LIKED, SHUNNED, STRAY, NoisyWindow, likes_group, normalised

_FOCUS_EVENNESS = 4  # gamma shape of the noise on a focus's size
_MENDING_ROUNDS = 40
_TO_A_LIKED_ONE = 0.1  # the chance of each, beside all strays together, to take an event that is one too many
_POSITIVES_A_MOVE = 100  # a long history moves several events at once


def choose(rates: NDArray, counts: NDArray, rng: np.random.Generator) -> NDArray:
    """Marks so many categories in each row, each about as often as its rate says."""
    chances = np.clip(normalised(rates, axis=1) * counts[:, None], 1e-12, 0.999)
    uniform = rng.random(rates.shape)
    ranks = uniform / (1 - uniform) * (1 - chances) / chances
    return (ranks.argsort(axis=1).argsort(axis=1) < counts[:, None]) & (rates > 0)


def spread_events(
    window: NoisyWindow,
    lengths: NDArray,
    liked_sizes: NDArray,
    is_shunned: NDArray,
    styles: NDArray,
    strays: NDArray,
    rng: np.random.Generator,
) -> NDArray:
    """`styles` scales each signal, and `strays` weights the categories that are no focus."""
    is_liked, sizes = liked_sizes > 0, rng.gamma(_FOCUS_EVENNESS, size=liked_sizes.shape)
    by_role = {LIKED: liked_sizes * sizes, SHUNNED: is_shunned * sizes, STRAY: ~(is_liked | is_shunned) * strays}
    signals = np.array(window.signal_shares)[likes_group(is_liked.sum(axis=1))]
    dislikes = window.traits["dislikes"]
    signals[:, SHUNNED] /= max(1 - dislikes.chances[0], 0.05)  # only those with a dislike have such events
    weights = sum(normalised(own, axis=1)[..., None] * signals[:, None, role] for role, own in by_role.items())
    weights = weights * styles[:, None] + 1e-12 * strays[:, None]
    return rng.multinomial(lengths, normalised(weights.reshape(len(lengths), -1), axis=1)).reshape(weights.shape)


def keep_within_pools(counts: NDArray, room: NDArray, shortest: int, rng: np.random.Generator) -> None:
    """Drops the events that a category's items have no `room` for, or a history would repeat those few items."""
    totals = counts.sum(axis=2)
    excess = np.maximum(totals - room, 0)
    excess = excess * np.minimum((totals.sum(axis=1) - shortest) / np.maximum(excess.sum(axis=1), 1), 1)[:, None] // 1
    history, category = np.nonzero(excess)
    own, left, rest = counts[history, category], excess[history, category].astype(np.int64), totals[history, category]
    for signal in range(counts.shape[2]):
        rest = rest - own[:, signal]
        dropped = rng.hypergeometric(own[:, signal], rest, left)
        counts[history, category, signal] -= dropped
        left -= dropped


def mend_interests(
    counts: NDArray, is_liked: NDArray, strays: NDArray, room: NDArray, rule: EvidenceRule, rng: np.random.Generator
) -> None:
    """Moves positive events between categories until the liked ones, and no others, are interests."""
    rows = np.arange(len(counts))
    for _ in range(_MENDING_ROUNDS):
        own, wanted = counts[rows], is_liked[rows]
        found = rule.is_interest(own, own.sum(axis=1, keepdims=True))
        is_wrong = (found != wanted).any(axis=1)
        rows, own, wanted, found = rows[is_wrong], own[is_wrong], wanted[is_wrong], found[is_wrong]
        if not len(rows):
            return
        missing, extra, liked = wanted & ~found, found & ~wanted, positives(own)
        giver = _one_of(np.where(extra.any(axis=1, keepdims=True), extra, liked * ~missing), rng)
        takers = (
            (normalised(strays) * ~found + _TO_A_LIKED_ONE * wanted) * (own.sum(axis=2) < room)
            + 1e-9 * wanted
            + 1e-12 * strays
        )
        taker = _one_of(np.where(missing.any(axis=1, keepdims=True), missing, takers), rng)
        given = own[np.arange(len(rows)), giver][:, [EXPLICIT_POSITIVE, IMPLICIT_POSITIVE]]
        signal = _one_of(given, rng)
        moved = np.minimum(1 + liked.sum(axis=1) // _POSITIVES_A_MOVE, counts[rows, giver, signal])
        counts[rows, giver, signal] -= moved
        counts[rows, taker, signal] += moved


def _one_of(weights: NDArray, rng: np.random.Generator) -> NDArray:
    return (weights / rng.exponential(size=weights.shape)).argmax(axis=1)
