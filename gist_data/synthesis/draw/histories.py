"""Draws any number of independent histories from a fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.synthesis.draw.counts import Counts, Traits
from gist_data.synthesis.draw.items import Pool, draw_items
from gist_data.synthesis.draw.likes import Likes, fitted_likes
from gist_data.synthesis.draw.times import Rhythm, draw_seconds
from gist_data.synthesis.model import STRAY, NoisyTastes, NoisyWindow

_CELLS_A_BLOCK = 500_000
_HABITS = 2_000


@dataclass(frozen=True)
class Fit:
    tastes: NoisyTastes
    pools: list[Pool]  # by period
    rule: EvidenceRule
    has_times: bool


@dataclass(frozen=True)
class Sampler:
    fit: Fit
    likes: list[Likes]  # by period
    counts: list[Counts]


@dataclass(frozen=True)
class Plan:
    """What a history and its twin have in common."""

    cohorts: NDArray
    traits: list[Traits]  # by period

    def first_window(self, histories: int) -> "Plan":
        return Plan(self.cohorts[:histories], [{name: own[:histories] for name, own in self.traits[0].items()}])


@dataclass(frozen=True)
class DrawnEvents:
    """Of one period, one history after another."""

    history: NDArray
    category: NDArray  # positions in the fit's category_ids
    item_key: NDArray
    signal: NDArray
    second: NDArray  # into the period


def draw_plan(tastes: NoisyTastes, count: int, rng: np.random.Generator) -> Plan:
    return Plan(rng.choice(len(tastes.cohort_shares), count, p=tastes.cohort_shares), _draw_traits(tastes, count, rng))


def tuned_sampler(fit: Fit, rng: np.random.Generator, *, trial_histories: int) -> Sampler:
    tastes, sampler = fit.tastes, Sampler(fit, [], [])
    category_ids = np.array(tastes.category_ids)
    trials = draw_plan(tastes, min(trial_histories, _CELLS_A_BLOCK // len(category_ids)), rng)
    is_liked = np.zeros((len(trials.cohorts), len(category_ids)), dtype=bool)
    for window, pool, traits in zip(tastes.windows, fit.pools, trials.traits, strict=True):
        likes = fitted_likes(tastes, window, trials.cohorts, traits["likes"], is_liked, rng)
        is_liked = likes.draw(trials.cohorts, traits["likes"], is_liked, rng)
        room = (pool.sizes(category_ids) / max(1 - window.repeat_share, 0.05)).astype(np.int64)
        counts = Counts(
            window, tastes.style_evenness, fit.rule, room, np.ones(len(room)), np.array(window.category_shares[STRAY])
        )
        counts.fit_to_shares(traits, is_liked, rng)
        sampler.likes.append(likes)
        sampler.counts.append(counts)
    return sampler


def draw_events(sampler: Sampler, plan: Plan, rng: np.random.Generator) -> list[DrawnEvents]:
    fit = sampler.fit
    habits, drawn = _draw_traits(fit.tastes, _HABITS, rng), []
    for period, cells in enumerate(_draw_cells(sampler, plan, rng)):
        window, lengths = fit.tastes.windows[period], np.array(list(map(len, cells)))
        history = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        category, signal = np.divmod(np.concatenate(cells), len(SIGNALS))
        category_ids = np.array(fit.tastes.category_ids)[category]
        items = draw_items(history, category_ids, fit.pools[period], window.repeat_share, rng)
        seconds = draw_seconds(_rhythm(window, habits[period]) if fit.has_times else None, lengths, rng)
        drawn.append(DrawnEvents(history, category, items, signal.astype(np.int8), seconds))
    return drawn


def _draw_traits(tastes: NoisyTastes, count: int, rng: np.random.Generator) -> list[Traits]:
    scores = rng.normal(size=(count, len(tastes.correlations))) @ np.linalg.cholesky(tastes.correlations).T
    ranks = iter(ndtr(scores).T)
    return [{name: own.quantiles(next(ranks)) for name, own in window.traits.items()} for window in tastes.windows]


def _draw_cells(sampler: Sampler, plan: Plan, rng: np.random.Generator) -> list[list[NDArray]]:
    """For each period and history, its events as category * signals + signal."""
    categories = len(sampler.fit.tastes.category_ids)
    cells: list[list[NDArray]] = [[] for _ in plan.traits]
    step = max(_CELLS_A_BLOCK // categories, 1)
    for rows in (slice(start, start + step) for start in range(0, len(plan.cohorts), step)):
        style_draws = rng.random((len(plan.cohorts[rows]), len(SIGNALS)))
        is_liked = np.zeros((len(style_draws), categories), dtype=bool)
        for period, traits in enumerate(plan.traits):
            block = {name: values[rows] for name, values in traits.items()}
            is_liked = sampler.likes[period].draw(plan.cohorts[rows], block["likes"], is_liked, rng)
            counts = sampler.counts[period].draw(block, is_liked, style_draws, rng)
            numbers = np.arange(counts[0].size, dtype=np.int32)
            cells[period] += [rng.permutation(np.repeat(numbers, history.ravel())) for history in counts]
    return cells


def _rhythm(window: NoisyWindow, traits: Traits) -> Rhythm:
    habits = np.column_stack([traits[name] for name in ("events", "active_days", "sessions")])
    days, hours, gaps = map(np.array, (window.days, window.hours, window.gaps))
    return Rhythm(days, hours, gaps, habits[np.argsort(habits[:, 0], kind="stable")])
