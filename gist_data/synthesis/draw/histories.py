"""Draws any number of independent histories from a fit."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.synthesis.draw.counts import Counts, Traits
from gist_data.synthesis.draw.items import ItemSampler
from gist_data.synthesis.draw.likes import Likes, fitted_likes
from gist_data.synthesis.draw.order import Unordered, put_in_order
from gist_data.synthesis.draw.pools import Pool
from gist_data.synthesis.draw.style import Style, tuned
from gist_data.synthesis.draw.times import Visits, draw_seconds, draw_visits
from gist_data.synthesis.model import STRAY, NoisyTastes
from gist_data.synthesis.neighbours import Neighbours
from gist_data.synthesis.sequences import Figures, Sequences, drift_figures, order_figures, places_in, taste_figures
from gist_data.text.embeddings import Mapper

_CELLS_PER_BLOCK = 500_000  # histories times categories, which bounds the memory of a draw
_EVENTS_PER_BATCH = 300_000  # which does so for long histories
_DRAWN_HABITS = 2_000
_LOWEST_SHARE_OF_FIRST_VIEWS = 0.05
_ORDER_EVENTS, _TASTE_EVENTS = 40, 15  # the events of a trial, for each of the trial histories that are asked for
_FEWEST_TRIAL_HISTORIES = 80
_WHOLE_HOURS_OF_DATES = 0.8  # a log has only dates if so many of its gaps are whole hours
_ORDER = ("drift", "runs", "runs_across_sessions")
_TASTE = (
    "popularity",
    "taste_for_popularity",
    "taste",
    "taste_across_categories",
    "taste_in_negatives",
    "taste_across_windows",
    "recency",
)


@dataclass(frozen=True)
class Fit:
    tastes: NoisyTastes
    pools: list[Pool]  # by period
    neighbours: Neighbours
    rule: EvidenceRule
    has_times: bool


@dataclass(frozen=True)
class Sampler:
    fit: Fit
    likes: list[Likes]  # by period
    counts: list[Counts]
    items: ItemSampler


@dataclass(frozen=True)
class Plan:
    """What a history and its twin have in common."""

    cohorts: NDArray
    traits: list[Traits]  # by period

    def only(self, rows: slice | NDArray) -> "Plan":
        return Plan(
            self.cohorts[rows], [{name: values[rows] for name, values in traits.items()} for traits in self.traits]
        )

    def first_window(self) -> "Plan":
        return Plan(self.cohorts, self.traits[:1])


@dataclass(frozen=True)
class DrawnEvents:
    """The events of one period. The arrays hold one history after another."""

    history: NDArray
    category: NDArray  # positions in the fit's category_ids
    item_key: NDArray
    signal: NDArray
    second: NDArray  # into the period


def draw_plan(tastes: NoisyTastes, count: int, rng: np.random.Generator) -> Plan:
    cohorts = rng.choice(len(tastes.cohort_shares), count, p=tastes.cohort_shares)
    return Plan(cohorts, _draw_traits(tastes, count, rng))


def tuned_sampler(fit: Fit, rng: np.random.Generator, *, trial_histories: int) -> Sampler:
    """Tunes each period's likes and counts on trial histories, until they reproduce the fit."""
    tastes = fit.tastes
    category_ids = np.array(tastes.category_ids)
    repeat_shares = np.array([window.repeat_share for window in tastes.windows])
    sampler = Sampler(fit, [], [], ItemSampler(fit.pools, category_ids, fit.neighbours, repeat_shares))
    trials = draw_plan(tastes, min(trial_histories, _CELLS_PER_BLOCK // len(category_ids)), rng)
    is_liked = np.zeros((len(trials.cohorts), len(category_ids)), dtype=bool)
    for window, pool, traits in zip(tastes.windows, fit.pools, trials.traits, strict=True):
        likes = fitted_likes(tastes, window, trials.cohorts, traits["likes"], is_liked, rng)
        is_liked = likes.draw(trials.cohorts, traits["likes"], is_liked, rng)
        first_view_share = max(1 - window.repeat_share, _LOWEST_SHARE_OF_FIRST_VIEWS)
        room = (pool.sizes(category_ids) / first_view_share).astype(np.int64)
        strays = np.array(window.category_shares[STRAY])
        counts = Counts(window, tastes.style_evenness, fit.rule, room, sizes=np.ones(len(room)), strays=strays)
        counts.fit_to_shares(traits, is_liked, tastes.sequences.get("focus"), rng)
        sampler.likes.append(likes)
        sampler.counts.append(counts)
    return sampler


def tuned_style(sampler: Sampler, rng: np.random.Generator, *, trial_histories: int) -> Style:
    """Tunes the order, and then the taste, until trial histories give the fit's figures."""
    fit = sampler.fit
    for_order, for_taste = (
        max(int(events * trial_histories / _mean_length(fit.tastes)), _FEWEST_TRIAL_HISTORIES)
        for events in (_ORDER_EVENTS, _TASTE_EVENTS)
    )
    unordered, _ = _draw_unordered(sampler, draw_plan(fit.tastes, for_order, rng), rng)
    seed = rng.integers(2**63)

    def order_trial(style: Style) -> Figures:
        events = put_in_order(unordered, style, np.random.default_rng(seed))
        return order_figures(events) | drift_figures(events, fit.rule)

    style = tuned(Style(), _ORDER, fit.tastes.sequences, order_trial)
    ordered = put_in_order(unordered, style, rng)
    ordered = replace(ordered.only(ordered.owner < for_taste), owners=for_taste)

    def taste_trial(style: Style) -> Figures:
        rows = fit.neighbours.rows_of(sampler.items.draw(ordered, style, np.random.default_rng(seed)))
        return taste_figures(ordered.only(rows >= 0), rows[rows >= 0], fit.neighbours)

    return tuned(style, _TASTE, fit.tastes.sequences, taste_trial)


def draw_events(
    sampler: Sampler, style: Style, plan: Plan, rng: np.random.Generator, *, mapper: Mapper = map
) -> list[DrawnEvents]:
    """Returns each period's events. Each batch has random numbers of its own, so `mapper` may run them side by side."""
    step = max(int(_EVENTS_PER_BATCH / _mean_length(sampler.fit.tastes)), 1)
    seed = int(rng.integers(2**63))

    def batch(start: int) -> list[tuple[NDArray, ...]]:
        rows, own_rng = slice(start, start + step), np.random.default_rng([seed, start])
        by_period = _draw_batch(sampler, style, plan.only(rows), own_rng)
        return [tuple(vars(replace(events, history=start + events.history)).values()) for events in by_period]

    batches = mapper(batch, range(0, len(plan.cohorts), step))
    return [DrawnEvents(*map(np.concatenate, zip(*parts, strict=True))) for parts in zip(*batches, strict=True)]


def _mean_length(tastes: NoisyTastes) -> float:
    return sum(window.traits["events"].mean for window in tastes.windows)


def _draw_batch(sampler: Sampler, style: Style, plan: Plan, rng: np.random.Generator) -> list[DrawnEvents]:
    fit = sampler.fit
    unordered, visits = _draw_unordered(sampler, plan, rng)
    events = put_in_order(unordered, style, rng)
    items = sampler.items.draw(events, style, rng)
    whole_hours = fit.tastes.sequences.get("whole_hours")
    has_only_dates = whole_hours is not None and whole_hours.mean - 2 * whole_hours.sigma > _WHOLE_HOURS_OF_DATES
    drawn = []
    for period, period_visits in enumerate(visits):
        in_period = events.period == period
        kept = events.only(in_period)
        if fit.has_times:
            window = fit.tastes.windows[period]
            seconds = draw_seconds(window, period_visits, kept.session, rng, has_only_dates=has_only_dates)
        else:
            seconds = places_in(kept.owner)
        drawn.append(DrawnEvents(kept.owner, kept.category, items[in_period], kept.signal, seconds))
    return drawn


def _draw_traits(tastes: NoisyTastes, count: int, rng: np.random.Generator) -> list[Traits]:
    """Draws each period's traits from their histograms, correlated by a Gaussian copula."""
    normal_scores = rng.normal(size=(count, len(tastes.correlations))) @ np.linalg.cholesky(tastes.correlations).T
    ranks_by_trait = iter(ndtr(normal_scores).T)
    return [
        {name: histogram.quantiles(next(ranks_by_trait)) for name, histogram in window.traits.items()}
        for window in tastes.windows
    ]


def _draw_unordered(sampler: Sampler, plan: Plan, rng: np.random.Generator) -> tuple[Unordered, list[Visits]]:
    """Returns every history's events by category and signal, and each period's visits."""
    fit, histories = sampler.fit, len(plan.cohorts)
    step = max(_CELLS_PER_BLOCK // len(fit.tastes.category_ids), 1)
    blocks = [_draw_block(sampler, plan, slice(start, start + step), rng) for start in range(0, histories, step)]
    owner, period, category, signal, is_liked, is_liked_in_both = map(np.concatenate, zip(*blocks, strict=True))
    events = Sequences(histories, owner, period, category, signal, session=np.zeros_like(owner))

    lengths = np.bincount(events.window, minlength=2 * histories).reshape(histories, 2)
    sessions = np.ones(lengths.shape, dtype=np.int64)
    visits = []
    for number, habits in enumerate(_draw_traits(fit.tastes, _DRAWN_HABITS, rng)[: len(plan.traits)]):
        visits.append(draw_visits(habits, lengths[:, number], len(fit.tastes.windows[number].days), rng))
        if fit.has_times:
            sessions[:, number] = visits[-1].sessions
    return Unordered(events, is_liked, is_liked_in_both, sessions.ravel()), visits


def _draw_block(sampler: Sampler, plan: Plan, rows: slice, rng: np.random.Generator) -> tuple[NDArray, ...]:
    """Returns the columns of `Unordered` for these histories, whose events are shuffled within each window."""
    plan = plan.only(rows)
    cohorts = plan.cohorts
    style_draws = rng.random((len(cohorts), len(SIGNALS)))
    was_liked = np.zeros((len(cohorts), len(sampler.fit.tastes.category_ids)), dtype=bool)
    likes, counts = [], []
    for period, traits in enumerate(plan.traits):
        was_liked = sampler.likes[period].draw(cohorts, traits["likes"], was_liked, rng)
        likes.append(was_liked)
        counts.append(sampler.counts[period].draw(traits, was_liked, style_draws, rng))

    by_cell = np.stack(counts, axis=1)
    cells = np.repeat(np.arange(by_cell.size), by_cell.ravel())
    cells = cells[np.argsort(cells // by_cell[0, 0].size + rng.random(len(cells)) / 2)]
    history, periods, category, signal = np.unravel_index(cells, by_cell.shape)
    is_liked = np.stack(likes, axis=1)
    is_liked_in_both = (is_liked.sum(axis=1) == 2)[history, category]
    return (
        (rows.start + history).astype(np.int32),
        periods.astype(np.int8),
        category.astype(np.int32),
        signal.astype(np.int8),
        is_liked[history, periods, category],
        is_liked_in_both,
    )
