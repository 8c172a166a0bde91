"""Draws the histories of a release, and those of its private twin."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gist_data.config import Cohorts
from gist_data.display.progress import track
from gist_data.storage.keys import Key
from gist_data.synthesis.draw.counts import Leanings, carried_over, draw_counts, draw_leanings
from gist_data.synthesis.draw.events import TWIN_HISTORIES, Drawn, events_of, history_ids
from gist_data.synthesis.draw.times import draw_lengths
from gist_data.synthesis.statistics import Fit, WindowFit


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
        histories=pa.table(
            {
                "history_id": plan.ids,
                "cohort": plan.cohorts,
                "segment": pa.array(fit.segments, pa.string()).take(plan.cohorts),
            }
        ),
        events=_draw_events(fit, plan, key.rng("history_events", fit.seed)),
        twin_events=_draw_events(fit, plan.twin(), key.rng("twin_events", fit.seed)),
        canary=key.derive("canary", fit.seed)[:32],
    )


def _draw_plan(fit: Fit, settings: Cohorts, rng: np.random.Generator) -> _Plan:
    cohorts = rng.permutation(np.repeat(np.arange(len(fit.windows[0].tastes.cohorts)), settings.histories))
    luck = rng.normal(size=len(cohorts))
    return _Plan(
        ids=history_ids(len(cohorts)),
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
        parts.append(_draw_window(window, plan, leanings, rng))
    return pa.concat_tables(parts)


def _draw_window(window: WindowFit, plan: _Plan, leanings: list[Leanings], rng: np.random.Generator) -> pa.Table:
    tastes, lengths = window.tastes, plan.lengths[window.setting.period]
    cells = []
    for index in track(range(len(lengths)), total=len(lengths), label="Drawing histories"):
        counts = draw_counts(tastes, tastes.cohorts[plan.cohorts[index]], lengths[index], leanings[index], rng)
        cells.append(rng.permutation(np.repeat(np.arange(counts.size, dtype=np.int32), counts.ravel())))
    return events_of(
        cells,
        plan.ids,
        tastes.category_ids,
        window.setting,
        rhythm=window.rhythm,
        repeat_share=window.repeat_share,
        rng=rng,
    )
