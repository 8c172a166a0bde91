"""The rates that give histories their taste, order and drift, and how they are tuned to the fit's noisy figures."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gist_data.synthesis.model import Figure
from gist_data.synthesis.sequences import Figures

_ERRORS_TO_BE_CLEAR = 3
_CORRECTIONS = 5
_SETTLED, _SMALLEST_STEP = 0.02, 0.05  # both in a rate
_SLOPE_CHANGE = 2.5
_FEWEST_OWNERS = 30


@dataclass(frozen=True)
class Style:
    """Each rate is tuned to the figure of its name in `sequences.py`. With these defaults, events are independent."""

    drift: float = 0  # that an interest starts or stops. Above 1 all do, and last for less of the window.
    runs: float = 0  # that an event joins a run on its category. Below 0, that a category is spread out evenly.
    runs_across_sessions: float = 0  # how readily a session ends within a run, where 1 is as readily as elsewhere
    popularity: float = 0  # is added to the power 1 of the items' weights
    taste_for_popularity: float = 0  # is added to it in half of the histories, and taken from it in the others
    taste: float = 0  # that a positive follows on from one in its category. Above 1, ever more closely.
    taste_across_categories: float = 0  # that an event which did not, follows on from one in another category
    taste_in_negatives: float = 0  # as `taste`, for negatives
    taste_across_windows: float = 0  # the weight of the window before, among the events to follow on from
    recency: float = 0  # that it is the latest of them


# The lowest value of each rate, the one that is tried first, and the highest.
_RANGES = {
    "drift": (0, 0.5, 1.8),
    "runs": (-1, 0.3, 0.95),
    "runs_across_sessions": (0, 0.7, 1),
    "popularity": (-0.5, 0.3, 0.8),
    "taste_for_popularity": (0, 0.7, 1.5),
    "taste": (0, 0.5, 2),
    "taste_across_categories": (0, 0.6, 2),
    "taste_in_negatives": (0, 0.6, 1),
    "taste_across_windows": (0, 1, 4),
    "recency": (0, 0.5, 0.9),
}


def tuned(style: Style, names: Sequence[str], wanted: dict[str, Figure], trial: Callable[[Style], Figures]) -> Style:
    """Moves the named rates until a trial draw gives the wanted figures. Every trial must use the same random numbers.

    The rates are turned on one after another, each only if its figure is clearly not reached without it. So a log
    with no taste, order or drift gets none from the noise. They affect each other, so all are then corrected together.
    """
    figures = trial(style)
    searches: dict[str, _Search] = {}
    for name in names:
        values = figures[name][~np.isnan(figures[name])]
        if name not in wanted or len(values) < _FEWEST_OWNERS:
            continue
        gap = wanted[name].mean - values.mean()
        sampling_error = values.std() * np.sqrt(1 / len(values) + 1 / wanted[name].members)
        low, first_try, high = _RANGES[name]
        if abs(gap) < _ERRORS_TO_BE_CLEAR * np.hypot(wanted[name].sigma, sampling_error) or (gap < 0 and not low):
            continue
        first_try = math.copysign(first_try, gap)
        reached = float(np.nanmean(trial(replace(style, **{name: first_try}))[name]))
        if (slope := (reached - values.mean()) / first_try) > 0:
            searches[name] = _Search(wanted[name].mean, (low, high), first_try, reached, slope)
            style = replace(style, **{name: searches[name].next_rate(first_try, reached)})
            figures = trial(style)

    for correction in range(_CORRECTIONS if searches else 0):
        if correction:
            figures = trial(style)
        rates = {
            name: search.next_rate(getattr(style, name), float(np.nanmean(figures[name])))
            for name, search in searches.items()
        }
        is_settled = all(abs(rate - getattr(style, name)) < _SETTLED for name, rate in rates.items())
        style = replace(style, **rates)
        if is_settled:
            break
    return style


@dataclass
class _Search:
    """The secant method for one rate. `rate` and `figure` are those of the last trial."""

    wanted: float
    limits: tuple[float, float]
    rate: float
    figure: float
    slope: float

    def next_rate(self, rate: float, figure: float) -> float:
        if abs(rate - self.rate) > _SMALLEST_STEP:
            # The other rates have moved too, so one step may change the slope only so far.
            slope = (figure - self.figure) / (rate - self.rate)
            self.slope = float(np.clip(slope, self.slope / _SLOPE_CHANGE, self.slope * _SLOPE_CHANGE))
        self.rate, self.figure = rate, figure
        return float(np.clip(rate + (self.wanted - figure) / self.slope, *self.limits))
