"""The times of histories' events."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.model import DAY, GAP_EDGES, HOUR, Histogram, NoisyWindow

_NEIGHBOURS = 10


@dataclass(frozen=True)
class Visits:
    """How often each history comes back within one period."""

    active_days: NDArray
    sessions: NDArray


def draw_visits(habits: dict[str, NDArray], lengths: NDArray, days: int, rng: np.random.Generator) -> Visits:
    """Gives each history the habits of a drawn user of about its length."""
    order = np.argsort(habits["events"], kind="stable")
    low, high = np.searchsorted(habits["events"][order], [lengths, lengths + 1])
    user = order[rng.integers(np.maximum(low - _NEIGHBOURS, 0), np.minimum(high + _NEIGHBOURS, len(order)))]
    active_days = np.minimum(habits["active_days"][user], np.minimum(lengths, days))
    sessions = np.round(habits["sessions"][user] * lengths / habits["events"][user]).astype(np.int64)
    return Visits(active_days, np.clip(sessions, active_days, lengths))


def draw_seconds(
    window: NoisyWindow, visits: Visits, session: NDArray, rng: np.random.Generator, *, has_only_dates: bool
) -> NDArray:
    """Returns seconds into the window, for events that are in order. `session` rises from one session to the next."""
    sizes = np.unique(session, return_counts=True)[1]
    history = np.repeat(np.arange(len(visits.sessions)), visits.sessions)
    chances = np.array(window.days)
    habits = zip(visits.active_days, visits.sessions, strict=True)
    day = np.concatenate([_days(chances, active_days, sessions, rng) for active_days, sessions in habits])
    middle = HOUR * rng.choice(24, len(sizes), p=window.hours) + rng.integers(HOUR, size=len(sizes))
    in_order = np.lexsort((middle, day, history))
    day, middle = day[in_order], middle[in_order]
    if has_only_dates:
        return np.repeat(day * DAY + HOUR * np.argmax(window.hours), sizes)

    gaps = Histogram(edges=GAP_EDGES.tolist(), chances=window.gaps)
    elapsed = np.cumsum(gaps.quantiles(rng.random(sizes.sum())))
    last_event = np.cumsum(sizes) - 1
    elapsed_at_start = elapsed[last_event - sizes + 1]
    duration = elapsed[last_event] - elapsed_at_start
    # Each session is centred on a drawn time of day, and shifted if it would cross midnight.
    start = np.maximum(np.minimum(middle - duration // 2, DAY - 1 - duration), 0)
    length = len(window.days) * DAY
    seconds = (np.repeat(day * DAY + start - elapsed_at_start, sizes) + elapsed) % length
    # Sessions can overlap, and times must still rise.
    return np.sort(np.repeat(history, sizes) * length + seconds) % length


def _days(chances: NDArray, active_days: int, sessions: int, rng: np.random.Generator) -> NDArray:
    """Returns the day of each of a history's sessions."""
    days = np.argpartition(rng.exponential(size=len(chances)) / chances, active_days - 1)[:active_days]
    days.sort()
    return np.concatenate([days, days[rng.integers(active_days, size=sessions - active_days)]])
