"""Which earlier event each event follows on from, or repeats. No item is known yet."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.evidence import is_positive
from gist_data.synthesis.draw.style import Style
from gist_data.synthesis.sequences import Sequences, places_in, stable_order

NONE = -1
_HIGHEST_RATE = 0.97
_PULL_OF_THE_FIRST = 6  # how fast a rate above 1 turns to a history's first events
_MOST_TIMES_CHANCE = 2  # repeats beyond so many times chance are a habit, and do not grow with a history's length


@dataclass(frozen=True)
class Origins:
    """Both arrays give the position of an earlier event, or NONE."""

    follows: NDArray
    repeats: NDArray


def draw_origins(
    events: Sequences, style: Style, repeat_shares: NDArray, concentration: NDArray, rng: np.random.Generator
) -> Origins:
    """`concentration` is the chance that two fresh draws from each event's category are the same item."""
    is_repeat = rng.random(len(events.owner)) < _repeat_chances(events, repeat_shares, concentration)
    repeated = _pick(events.group, ~is_repeat, events.period, Style(), 1, rng)

    is_liked = is_positive(events.signal)
    can_lead = is_liked & ~is_repeat
    by_category = events.owner * (events.category.max() + np.int64(1)) + events.category
    within = _pick(by_category, can_lead, events.period, style, style.taste, rng)
    across = _pick(events.owner, can_lead, events.period, style, style.taste_across_categories, rng)
    within_draws, across_draws = rng.random((2, len(is_liked))) / _HIGHEST_RATE
    follows_within = within_draws < np.minimum(np.where(is_liked, style.taste, style.taste_in_negatives), 1)
    follows_across = is_liked & (across_draws < min(style.taste_across_categories, 1))
    follows_across &= events.category[across] != events.category
    follows = np.select([follows_within & (within != NONE), follows_across], [within, across], NONE)
    return Origins(follows=np.where(is_repeat, NONE, follows), repeats=np.where(is_repeat, repeated, NONE))


def _repeat_chances(events: Sequences, repeat_shares: NDArray, concentration: NDArray) -> NDArray:
    """Spreads each period's share of repeats over its events, first over those that would repeat by chance."""
    place = places_in(events.group)
    chances = 1 - 1 / (1 + place * concentration)
    for period, share in enumerate(repeat_shares):
        rows = np.flatnonzero(events.period == period)
        wanted = share * len(rows)
        likely = np.minimum(chances[rows] * min(wanted / (chances[rows].sum() + 1e-9), _MOST_TIMES_CHANCE), 1)
        room = (place[rows] > 0) * (1 - likely)
        chances[rows] = likely + room * (wanted - likely.sum()) / (room.sum() + 1e-9)
    return chances


def _pick(
    groups: NDArray, can_lead: NDArray, period: NDArray, style: Style, rate: float, rng: np.random.Generator
) -> NDArray:
    """Picks an earlier event of the same group for each event, among those that can lead."""
    order = stable_order(groups)
    leaders = np.append(order[can_lead[order]], NONE)
    leaders_before = np.cumsum(can_lead[order]) - can_lead[order]
    opens_group = np.diff(groups[order], prepend=-1) != 0
    opens_window = opens_group | (np.diff(period[order], prepend=-1) != 0)
    first = np.maximum.accumulate(leaders_before * opens_group)
    first_in_window = np.maximum.accumulate(leaders_before * opens_window)
    in_window, in_last_window = leaders_before - first_in_window, first_in_window - first

    window_draws, place_draws, recency_draws = rng.random((3, len(order)))
    memory = style.taste_across_windows * in_last_window
    looks_back = window_draws * np.maximum(memory + in_window, in_last_window * (in_window == 0)) < memory
    start, count = np.where(looks_back, first, first_in_window), np.where(looks_back, in_last_window, in_window)
    place = (count * place_draws ** (1 + _PULL_OF_THE_FIRST * max(rate - 1, 0))).astype(np.int64)
    place = np.where((recency_draws < style.recency) & ~looks_back, count - 1, place)
    picked = np.empty(len(order), dtype=np.int64)
    picked[order] = leaders[np.where(count > 0, start + place, NONE)]
    return picked
