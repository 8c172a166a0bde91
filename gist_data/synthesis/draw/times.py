"""The times of histories' events."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.model import DAY, GAP_EDGES, HOUR

_NEIGHBOURS = 10


@dataclass(frozen=True)
class Rhythm:
    """Chances in which every user weighs the same, and drawn habits in order of their length."""

    days: NDArray
    hours: NDArray
    gaps: NDArray  # between GAP_EDGES
    habits: NDArray  # events, active days, sessions


def draw_seconds(rhythm: Rhythm | None, lengths: NDArray, rng: np.random.Generator) -> NDArray:
    """Seconds into the window, one history after another. A log with no times gives one event a second."""
    if rhythm is None:
        return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    sessions = [_draw_sessions(rhythm, length, rng) for length in lengths]
    sizes, day = (np.concatenate(parts) for parts in zip(*sessions, strict=True))
    gap_bin = rng.choice(len(rhythm.gaps), sizes.sum(), p=rhythm.gaps)
    elapsed = np.cumsum(rng.integers(GAP_EDGES[gap_bin], GAP_EDGES[gap_bin + 1]))
    last = np.cumsum(sizes) - 1
    opening = elapsed[last - sizes + 1]
    duration = elapsed[last] - opening
    middle = HOUR * rng.choice(24, len(sizes), p=rhythm.hours) + rng.integers(HOUR, size=len(sizes))
    start = np.maximum(np.minimum(middle - duration // 2, DAY - 1 - duration), 0)
    return (np.repeat(day * DAY + start - opening, sizes) + elapsed) % (len(rhythm.days) * DAY)


def _draw_sessions(rhythm: Rhythm, length: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Sizes and days, as many as a user of about this length has."""
    low, high = np.searchsorted(rhythm.habits[:, 0], [length, length + 1])
    alike = rng.integers(max(low - _NEIGHBOURS, 0), min(high + _NEIGHBOURS, len(rhythm.habits)))
    events, active_days, sessions = rhythm.habits[alike]
    active_days = min(active_days, length, len(rhythm.days))
    sessions = min(max(round(sessions * length / events), active_days), length)
    days = np.argsort(rng.exponential(size=len(rhythm.days)) / rhythm.days)[:active_days]
    sizes = 1 + rng.multinomial(length - sessions, rng.dirichlet(np.ones(sessions)))
    return sizes, np.concatenate([days, days[rng.integers(active_days, size=sessions - active_days)]])
