"""Draws the histories of a release, and those of its private twin."""

import datetime
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gist_data.config import Cohorts
from gist_data.display.progress import track
from gist_data.evidence import SIGNALS
from gist_data.storage.keys import Key
from gist_data.synthesis.draw.counts import Leanings, carried_over, draw_counts, draw_leanings
from gist_data.synthesis.draw.items import draw_items
from gist_data.synthesis.draw.times import draw_lengths, draw_seconds
from gist_data.synthesis.statistics import DAY, Fit, Pool, WindowFit

TWIN_HISTORIES = 400


@dataclass(frozen=True)
class Drawn:
    histories: pa.Table
    events: pa.Table
    twin_events: pa.Table
    canary: str


@dataclass(frozen=True)
class _Plan:
    """What a history and its twin have in common. `lengths` has an array for each window."""

    ids: pa.Array
    cohorts: NDArray
    lengths: list[NDArray]

    def twin(self) -> "_Plan":
        return _Plan(self.ids[:TWIN_HISTORIES], self.cohorts[:TWIN_HISTORIES], [self.lengths[0][:TWIN_HISTORIES]])


def draw_histories(fit: Fit, settings: Cohorts, key: Key) -> Drawn:
    plan = _draw_plan(fit, settings, key.rng("history ids", fit.seed))
    return Drawn(
        histories=pa.table({"history_id": plan.ids, "cohort": plan.cohorts}),
        events=_draw_events(fit, plan, key.rng("history_events", fit.seed)),
        twin_events=_draw_events(fit, plan.twin(), key.rng("twin_events", fit.seed)),
        canary=key.derive("canary", fit.seed)[:32],
    )


def _draw_plan(fit: Fit, settings: Cohorts, rng: np.random.Generator) -> _Plan:
    cohorts = rng.permutation(np.repeat(np.arange(len(fit.windows[0].tastes.cohorts)), settings.histories))
    width = max(4, len(str(len(cohorts))))
    luck = rng.normal(size=len(cohorts))
    return _Plan(
        ids=pa.array([f"h{number:0{width}}" for number in range(1, len(cohorts) + 1)]),
        cohorts=cohorts,
        lengths=[
            draw_lengths(window.lengths, cohorts, luck, shortest=settings.min_events, rng=rng) for window in fit.windows
        ],
    )


def _draw_events(fit: Fit, plan: _Plan, rng: np.random.Generator) -> pa.Table:
    leanings = [draw_leanings(fit.windows[0].tastes, rng) for _ in plan.cohorts]
    parts = []
    for period, window in enumerate(fit.windows[: len(plan.lengths)]):
        if period:
            leanings = [carried_over(old, draw_leanings(window.tastes, rng), fit.persistence, rng) for old in leanings]
        parts.append(_draw_window(window, period, plan, leanings, rng))
    return pa.concat_tables(parts)


def _draw_window(
    window: WindowFit, period: int, plan: _Plan, leanings: list[Leanings], rng: np.random.Generator
) -> pa.Table:
    tastes, lengths = window.tastes, plan.lengths[period]
    cells = []
    for index in track(range(len(lengths)), total=len(lengths), label="Drawing histories"):
        counts = draw_counts(tastes, tastes.cohorts[plan.cohorts[index]], lengths[index], leanings[index], rng)
        cells.append(rng.permutation(np.repeat(np.arange(counts.size, dtype=np.int32), counts.ravel())))
    category, signal = np.divmod(np.concatenate(cells), len(SIGNALS))
    categories = _with_a_pool(tastes.category_ids[category], window.pool, rng)
    history = np.repeat(np.arange(len(lengths)), lengths)
    seconds = draw_seconds(window.rhythm, lengths, rng)
    return pa.table(
        {
            "history_id": plan.ids.take(history),
            "period": np.full(len(history), period, dtype=np.int8),
            "item_key": draw_items(history, categories, window.pool, window.repeat_share, rng),
            "signal": signal.astype(np.int8),
            "second": DAY * (window.first_day - datetime.date(1970, 1, 1)).days + seconds,
        }
    )


def _with_a_pool(categories: NDArray, pool: Pool, rng: np.random.Generator) -> NDArray:
    """A history with no profile to follow spreads evenly, also over categories whose pool is in the other window."""
    has_pool = np.isin(categories, np.unique(pool.category_ids))
    categories[~has_pool] = rng.choice(pool.category_ids, np.count_nonzero(~has_pool))
    return categories
