"""Draws the histories of a release from the fit, and those of its private twin."""

from typing import Any

import numpy as np
import pyarrow as pa

from gist_data.pipeline.build import Build
from gist_data.pipeline.fits import StoredFit
from gist_data.pipeline.noisy_weights import pools_with
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.storage.files import digest
from gist_data.synthesis.draw.histories import DrawnEvents, Fit, draw_events, draw_plan, tuned_sampler
from gist_data.synthesis.model import DAY, NoisyTastes
from gist_data.synthesis.windows import EPOCH, NOMINAL_START

_TWIN_HISTORIES = 400
_TRIAL_HISTORIES = 500, 4_000


def _settings(build: Build) -> Any:
    return build.config.cohorts.total_histories


def _compute(build: Build) -> Facts:
    config, warehouse, count = build.config, build.warehouse, build.config.cohorts.total_histories
    tastes = NoisyTastes.model_validate(StoredFit.of(warehouse, "tastes").noisy)
    pools = pools_with(build, build.facts("noise")["more_noise"]["items"])
    fit = Fit(tastes, pools, config.oracle, has_times=bool(config.events.time))
    seed = digest(build.facts("cohorts")["fit"], count, [pool.item_keys.tolist() for pool in pools])
    trial_histories = int(np.clip(count, *_TRIAL_HISTORIES))  # it is tuned as finely as the release can show
    sampler = tuned_sampler(fit, build.key.rng("trial draws", seed), trial_histories=trial_histories)
    plan = draw_plan(tastes, count, build.key.rng("history ids", seed))
    ids = pa.array([f"h{number:0{max(4, len(str(count)))}}" for number in range(1, count + 1)])
    segments = pa.array(tastes.cohort_segments, pa.string()).take(plan.cohorts)
    warehouse.put("histories", pa.table({"history_id": ids, "cohort": plan.cohorts, "segment": segments}))
    for table, own in (("history_events", plan), ("twin_events", plan.first_window(_TWIN_HISTORIES))):
        periods = enumerate(draw_events(sampler, own, build.key.rng(table, seed)))
        warehouse.put(table, pa.concat_tables(_as_table(build, ids, *period) for period in periods))
    events = warehouse.value("select count(*) from history_events")
    return {"histories": count, "events": events, "canary": build.key.derive("canary", seed)[:32]}


def _as_table(build: Build, ids: pa.Array, period: int, events: DrawnEvents) -> pa.Table:
    first_day = ((build.window_start or NOMINAL_START) - EPOCH).days + period * build.config.window.days
    return pa.table(
        {
            "history_id": ids.take(events.history),
            "period": np.full(len(events.history), period, dtype=np.int8),
            "item_key": events.item_key,
            "signal": events.signal,
            "second": DAY * first_day + events.second,
        }
    )


STAGE = Stage(
    name="history_events",
    asset="histories",
    group="synthesis",
    description="Synthetic events. Each history is drawn on its own, from a cohort's noisy tastes.",
    compute=_compute,
    upstream=(
        *("items", "calendar", "noisy_items", "item_counts", "categories", "excluded_items", "pool_items", "noise"),
        "cohorts",
    ),
    settings=_settings,
    tables=("history_events", "histories", "twin_events"),
    lineage=copied_from("pool_items", "item_key"),
)
