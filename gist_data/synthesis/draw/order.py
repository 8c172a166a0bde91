"""Puts each history's events in order: interests start and stop, events come in runs, and sessions end between runs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.draw.style import Style
from gist_data.synthesis.sequences import Sequences, places_in

_SHORTEST_SPAN, _LONGEST_SPAN = 0.25, 0.6  # of the window, for an interest that starts or stops


@dataclass(frozen=True)
class Unordered:
    """Histories' events, shuffled within each window, before they have an order, items or times."""

    events: Sequences
    is_liked: NDArray  # by event: whether its category is liked in its window
    is_liked_in_both: NDArray  # by event: whether in the other window too
    sessions: NDArray  # by window


def put_in_order(unordered: Unordered, style: Style, rng: np.random.Generator) -> Sequences:
    events = unordered.events
    sizes, place = np.bincount(events.group), places_in(events.group)
    by_group = np.empty(len(place), dtype=np.int64)
    by_group[(np.cumsum(sizes) - sizes)[events.group] + place] = np.arange(len(place))
    group, place = events.group[by_group], place[by_group]

    opens_run = (rng.random(len(group)) >= style.runs) | (place == 0)
    run = np.cumsum(opens_run) - 1
    moment = rng.random(len(group))
    is_spread_evenly = rng.random(len(sizes)) < -style.runs
    moment = np.where(is_spread_evenly[group], (place + rng.random(len(sizes))[group]) / sizes[group], moment)
    start, span = _spans(unordered, style, rng)
    moment = (start[group] + span[group] * moment)[opens_run][run]

    order = np.argsort(events.window[by_group] + moment / 2, kind="stable")
    ordered = events.only(by_group[order])
    return replace(ordered, session=_sessions(ordered.window, run[order], unordered.sessions, style, rng))


def _spans(unordered: Unordered, style: Style, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Returns the start and the length of the part of its window that each group's events lie in."""
    first = unordered.events.first_of_group
    is_liked, lasts = unordered.is_liked[first], unordered.is_liked_in_both[first]
    period = unordered.events.period[first]
    drift_draws, span_draws, side_draws = rng.random((3, len(first)))
    if lasts.any():
        # An interest that the other window lacks is the first to drift, and it lies away from that window.
        chance, passing_share = min(style.drift, 1), max(1 - lasts.sum() / is_liked.sum(), 1e-9)
        if_passing = min(max(chance / 2 / passing_share, chance), 1)
        if_lasting = (chance - passing_share * if_passing) / (1 - passing_share)
        drifts = drift_draws < np.where(lasts, if_lasting, if_passing)
        starts = lasts == (period == 0)
    else:
        drifts = drift_draws < style.drift
        starts = side_draws < 0.5
    span = (_SHORTEST_SPAN + span_draws * (_LONGEST_SPAN - _SHORTEST_SPAN)) * min(2 - style.drift, 1)
    span = np.where(drifts & is_liked, span, 1)
    return starts * (1 - span), span


def _sessions(window: NDArray, run: NDArray, sessions: NDArray, style: Style, rng: np.random.Generator) -> NDArray:
    """Numbers the sessions from 0. A window's breaks are a weighted sample of the gaps between its events."""
    opens_window = np.diff(window, prepend=-1) != 0
    readiness = np.where(np.diff(run, prepend=-1) != 0, 1, style.runs_across_sessions + 1e-4)
    wait = rng.exponential(size=len(window)) / readiness * ~opens_window
    soonest_first = np.argsort(window + wait / (1 + wait))
    lengths = np.bincount(window)
    opens_session = np.empty(len(window), dtype=bool)
    opens_session[soonest_first] = np.arange(len(window)) - (np.cumsum(lengths) - lengths)[window] < sessions[window]
    return np.cumsum(opens_session) - 1
