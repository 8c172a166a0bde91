"""Many histories' events by category and signal, from noisy statistics. Every array has a row for each history."""

import numpy as np
from numpy.typing import NDArray

from gist_data.evidence import EXPLICIT_POSITIVE, IMPLICIT_POSITIVE, EvidenceRule, positives
from gist_data.synthesis.model import LIKED, SHUNNED, STRAY, NoisyWindow, likes_group, normalised

_MENDING_ROUNDS = 40
_LIKED_RECEIVER_WEIGHT = 0.1  # a liked category's weight as the receiver of a surplus event; all strays share 1
_POSITIVES_PER_MOVE = 100  # a history moves one more event at a time for each so many positive events


def choose(rates: NDArray, counts: NDArray, rng: np.random.Generator) -> NDArray:
    """Marks `counts` categories in each row, about in proportion to their rates, by Pareto sampling."""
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
    *,
    unevenness: float,
) -> NDArray:
    """Draws counts by history, category and signal from a multinomial distribution.

    `styles` scales each signal, and `strays` weights the categories that are neither liked nor disliked.
    Each category also gets a random weight in each history, with a mean of 1 and `unevenness` as its variance.
    """
    is_liked = liked_sizes > 0
    sizes = rng.gamma(1 / unevenness, unevenness, liked_sizes.shape) + 1e-6
    by_role = {
        LIKED: liked_sizes * sizes,
        SHUNNED: is_shunned * sizes,
        STRAY: ~(is_liked | is_shunned) * strays * sizes,
    }
    signals = np.array(window.signal_shares)[likes_group(is_liked.sum(axis=1))]
    share_with_a_dislike = max(1 - window.traits["dislikes"].chances[0], 0.05)
    signals[:, SHUNNED] /= share_with_a_dislike  # the shares were measured over all members
    weights = sum(
        normalised(category_weights, axis=1)[..., None] * signals[:, None, role]
        for role, category_weights in by_role.items()
    )
    weights = weights * styles[:, None] + 1e-12 * strays[:, None]
    return rng.multinomial(lengths, normalised(weights.reshape(len(lengths), -1), axis=1)).reshape(weights.shape)


def keep_within_pools(counts: NDArray, room: NDArray, shortest: int, rng: np.random.Generator) -> None:
    """Drops the events that a category has no `room` for, so that a history does not keep repeating a few items."""
    totals = counts.sum(axis=2)
    excess = np.maximum(totals - room, 0)
    # No history may become shorter than `shortest`.
    droppable_share = np.minimum((totals.sum(axis=1) - shortest) / np.maximum(excess.sum(axis=1), 1), 1)
    excess = excess * droppable_share[:, None] // 1
    history, category = np.nonzero(excess)
    by_signal = counts[history, category]
    to_drop = excess[history, category].astype(np.int64)
    in_later_signals = totals[history, category]
    # This is a multivariate hypergeometric draw, one signal at a time.
    for signal in range(counts.shape[2]):
        in_later_signals = in_later_signals - by_signal[:, signal]
        dropped = rng.hypergeometric(by_signal[:, signal], in_later_signals, to_drop)
        counts[history, category, signal] -= dropped
        to_drop -= dropped


def mend_interests(
    counts: NDArray,
    is_liked: NDArray,
    strays: NDArray,
    room: NDArray,
    rule: EvidenceRule,
    rng: np.random.Generator,
    *,
    repeat_share: float,
) -> None:
    """Moves positive events between categories until the liked ones, and no others, are interests.

    The oracle will not count repeats, which lie mostly in the largest categories. That lowers its floor for the others.
    """
    rows = np.arange(len(counts))
    for _ in range(_MENDING_ROUNDS):
        row_counts = counts[rows]
        is_interest = rule.is_interest(row_counts, row_counts.sum(axis=1, keepdims=True) * (1 - repeat_share))
        is_wrong = (is_interest != is_liked[rows]).any(axis=1)
        rows, row_counts, is_interest = rows[is_wrong], row_counts[is_wrong], is_interest[is_wrong]
        if not len(rows):
            return
        is_wanted = is_liked[rows]
        is_missing = is_wanted & ~is_interest
        is_extra = is_interest & ~is_wanted
        positive_events = positives(row_counts)

        # An unwanted interest gives first, and a missing interest receives first.
        giver = _one_of(np.where(is_extra.any(axis=1, keepdims=True), is_extra, positive_events * ~is_missing), rng)
        has_room = row_counts.sum(axis=2) < room
        receiver_weights = (normalised(strays) * ~is_interest + _LIKED_RECEIVER_WEIGHT * is_wanted) * has_room
        receiver_weights = receiver_weights + 1e-9 * is_wanted + 1e-12 * strays  # in case no category has room
        receiver = _one_of(np.where(is_missing.any(axis=1, keepdims=True), is_missing, receiver_weights), rng)

        giver_positives = row_counts[np.arange(len(rows)), giver][:, [EXPLICIT_POSITIVE, IMPLICIT_POSITIVE]]
        signal = _one_of(giver_positives, rng)
        moved = np.minimum(1 + positive_events.sum(axis=1) // _POSITIVES_PER_MOVE, counts[rows, giver, signal])
        counts[rows, giver, signal] -= moved
        counts[rows, receiver, signal] += moved


def _one_of(weights: NDArray, rng: np.random.Generator) -> NDArray:
    """Picks one column in each row, in proportion to its weight."""
    return (weights / rng.exponential(size=weights.shape)).argmax(axis=1)
