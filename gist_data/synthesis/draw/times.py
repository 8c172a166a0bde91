"""The times of histories' events."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.model import DAY, GAP_EDGES, HOUR

_NEIGHBOURS = 10


@dataclass(frozen=True)
class Rhythm:
    """Says when events happen. Every user weighs the same in the chances of days, hours and gaps."""

    days: NDArray
    hours: NDArray
    gaps: NDArray  # between GAP_EDGES
    habits: NDArray  # drawn rows of events, active days and sessions, sorted by events


def draw_seconds(rhythm: Rhythm | None, lengths: NDArray, rng: np.random.Generator) -> NDArray:
    """Returns seconds into the window, one history after another. A log with no times gives one event a second."""
    if rhythm is None:
        return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    sessions = [_draw_sessions(rhythm, length, rng) for length in lengths]
    sizes, day = (np.concatenate(parts) for parts in zip(*sessions, strict=True))
    gap_bin = rng.choice(len(rhythm.gaps), sizes.sum(), p=rhythm.gaps)
    elapsed = np.cumsum(rng.integers(GAP_EDGES[gap_bin], GAP_EDGES[gap_bin + 1]))
    last_event = np.cumsum(sizes) - 1
    elapsed_at_start = elapsed[last_event - sizes + 1]
    duration = elapsed[last_event] - elapsed_at_start
    # Each session is centred on a drawn time of day, and shifted if it would cross midnight.
    middle = HOUR * rng.choice(24, len(sizes), p=rhythm.hours) + rng.integers(HOUR, size=len(sizes))
    start = np.maximum(np.minimum(middle - duration // 2, DAY - 1 - duration), 0)
    seconds = np.repeat(day * DAY + start - elapsed_at_start, sizes) + elapsed
    return seconds % (len(rhythm.days) * DAY)


def _draw_sessions(rhythm: Rhythm, length: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Returns the size and the day of each session, with as many sessions as a user of about this length has."""
    low, high = np.searchsorted(rhythm.habits[:, 0], [length, length + 1])
    neighbour = rng.integers(max(low - _NEIGHBOURS, 0), min(high + _NEIGHBOURS, len(rhythm.habits)))
    events, active_days, sessions = rhythm.habits[neighbour]
    active_days = min(active_days, length, len(rhythm.days))
    sessions = min(max(round(sessions * length / events), active_days), length)
    days = np.argsort(rng.exponential(size=len(rhythm.days)) / rhythm.days)[:active_days]
    sizes = 1 + rng.multinomial(length - sessions, rng.dirichlet(np.ones(sessions)))
    days_of_further_sessions = days[rng.integers(active_days, size=sessions - active_days)]
    return sizes, np.concatenate([days, days_of_further_sessions])
