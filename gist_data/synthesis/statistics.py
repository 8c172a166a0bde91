"""All that passes from fitting to drawing. No record here names a user, and none holds an event."""

import datetime
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LIKED, SHUNNED, STRAY = ROLES = range(3)  # what a category is to a user
OTHER = "other"  # the segment of users who have none, or one that is too small
DAY, HOUR, SESSION_BREAK = 86_400, 3_600, 1_800
GAP_EDGES = np.array([0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1_024, SESSION_BREAK + 1])


@dataclass(frozen=True, slots=True)
class CohortTastes:
    """What three or more members share. A cell is a role and a category, as role * categories + category."""

    cells: NDArray
    holders: NDArray  # by cell
    shares: NDArray  # by cell and signal, summed over the holders
    focus_counts: NDArray  # a row for each member: how many categories have each role
    stray_share: float  # of all the members' strays together, shared or not
    signal_mix: NDArray


@dataclass(frozen=True)
class Tastes:
    """The population's. Arrays are indexed by role, category and signal, as far as they have each."""

    category_ids: NDArray
    cohorts: list[CohortTastes]
    usual_shares: NDArray  # of a holder's events
    background_foci: NDArray  # the chances of the foci that cohorts dropped
    all_strays: NDArray
    dropped_strays: NDArray
    share_by_count: list[NDArray]  # for each focus role, the share of events that so many foci hold
    signal_mix: NDArray
    style_evenness: float  # the Dirichlet concentration of signal mixes within a cohort


@dataclass(frozen=True)
class Lengths:
    ordered: NDArray  # real ones, with their tail clipped
    cohort_means: NDArray  # of their logarithms
    spread_in_cohort: float


@dataclass(frozen=True)
class Rhythm:
    """Chances in which every user weighs the same, and users' habits in order of their length."""

    days: NDArray
    hours: NDArray
    gaps: NDArray  # between GAP_EDGES
    habits: NDArray  # events, active days, sessions


@dataclass(frozen=True)
class Pool:
    """The items that may be drawn, sorted by category."""

    category_ids: NDArray
    item_keys: NDArray
    weights: NDArray


@dataclass(frozen=True)
class Setting:
    """When a window's events happen, and on which items."""

    period: int
    first_day: datetime.date
    pool: Pool


@dataclass(frozen=True)
class WindowFit:
    setting: Setting
    tastes: Tastes
    lengths: Lengths
    rhythm: Rhythm | None  # None for a log with no times
    repeat_share: float  # of events, on an item that the user had already seen


@dataclass(frozen=True)
class Fit:
    seed: str
    segments: list[str | None]  # by cohort
    windows: list[WindowFit]
    persistence: float  # of the likes that members do not share with their cohort, the share kept in the next window


def normalised(weights: NDArray, axis: int | None = None) -> NDArray:
    return weights / np.maximum(weights.sum(axis=axis, keepdims=True), 1e-300)
