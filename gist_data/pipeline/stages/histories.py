"""Draws the histories of a release from the fit, and those of its private twin."""

from dataclasses import asdict

import numpy as np
import pyarrow as pa

from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.stages.auditing import rounded
from gist_data.pipeline.stages.noisy_weights import pools_with
from gist_data.pipeline.store import Summary
from gist_data.project.fits import stored_tastes
from gist_data.storage.files import digest
from gist_data.synthesis.draw.histories import DrawnEvents, Fit, draw_events, draw_plan, tuned_sampler, tuned_style
from gist_data.synthesis.model import DAY
from gist_data.synthesis.neighbours import Neighbours
from gist_data.synthesis.windows import EPOCH, NOMINAL_START

_TWIN_HISTORIES = 400
_FEWEST_TRIAL_HISTORIES, _MOST_TRIAL_HISTORIES = 500, 4_000
_FEWEST_ID_DIGITS = 4


def _compute(inputs: StageInputs) -> Summary:
    config, warehouse, count = inputs.config, inputs.warehouse, inputs.config.cohorts.total_histories
    tastes = stored_tastes(warehouse)
    pools = pools_with(inputs, inputs.summaries["noise"]["more_noise"]["items"])
    fit = Fit(tastes, pools, Neighbours.read(inputs.folder), config.oracle, has_times=bool(config.events.time))
    seed = digest(inputs.summaries["cohorts"]["fit"], count, [pool.item_keys.tolist() for pool in pools])
    # The sampler is tuned only as finely as a release of this size can show.
    trial_histories = int(np.clip(count, _FEWEST_TRIAL_HISTORIES, _MOST_TRIAL_HISTORIES))
    sampler = tuned_sampler(fit, inputs.key.rng("trial draws", seed), trial_histories=trial_histories)
    style = tuned_style(sampler, inputs.key.rng("style", seed), trial_histories=trial_histories)
    plan = draw_plan(tastes, count, inputs.key.rng("history ids", seed))
    digits = max(_FEWEST_ID_DIGITS, len(str(count)))
    ids = pa.array([f"h{number:0{digits}}" for number in range(1, count + 1)])
    segments = pa.array(tastes.cohort_segments, pa.string()).take(plan.cohorts)
    warehouse.put("histories", pa.table({"history_id": ids, "cohort": plan.cohorts, "segment": segments}))
    for table, plan_of_table in (("history_events", plan), ("twin_events", plan.first_window(_TWIN_HISTORIES))):
        by_period = draw_events(
            sampler, style, plan_of_table, inputs.key.rng(table, seed), mapper=inputs.workers.map_here
        )
        parts = [_as_table(inputs, ids, period, drawn) for period, drawn in enumerate(by_period)]
        warehouse.put(table, pa.concat_tables(parts))
    events = warehouse.value("select count(*) from history_events")
    canary = inputs.key.derive("canary", seed)[:32]
    return {"histories": count, "events": events, "canary": canary, "style": rounded(asdict(style))}


def _as_table(inputs: StageInputs, ids: pa.Array, period: int, events: DrawnEvents) -> pa.Table:
    first_day = ((inputs.window_start or NOMINAL_START) - EPOCH).days + period * inputs.config.window.days
    return pa.table(
        {
            "history_id": ids.take(events.history),
            "period": np.full(len(events.history), period, dtype=np.int8),
            "item_key": events.item_key,
            "signal": events.signal,
            "second": DAY * first_day + events.second,
            "position": np.arange(len(events.history), dtype=np.int64),  # the order of events in the same second
        }
    )


STAGE = Stage(
    name="histories",
    group="synthesis",
    description="Synthetic events. Each history is drawn on its own, from a cohort's noisy tastes.",
    compute=_compute,
    upstream=(
        *("items", "calendar", "noisy_items", "item_counts", "taxonomy", "excluded_items", "item_pools", "noise"),
        *("neighbours", "cohorts"),
    ),
    settings=("cohorts.total_histories",),
    tables=("history_events", "histories", "twin_events"),
    lineage=copied_from("item_pools", "item_key"),
)
