"""Draws the histories of a release from the fit, and those of its private twin."""

from dataclasses import asdict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.stages.auditing import rounded
from gist_data.pipeline.stages.noisy_weights import pools_with
from gist_data.pipeline.store import Summary
from gist_data.project.fits import stored_tastes
from gist_data.storage.files import digest
from gist_data.synthesis.draw.histories import DrawnEvents, Fit, draw_events, draw_plan, tuned_sampler, tuned_style
from gist_data.synthesis.holdout import held_out_items, parted
from gist_data.synthesis.labels import deal_splits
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
    whole_fit = Fit(tastes, pools, Neighbours.read(inputs.folder), config.oracle, has_times=bool(config.events.time))
    seed = digest(
        inputs.summaries["cohorts"]["fit"], count, [pool.item_keys.tolist() for pool in pools], _holdout(inputs)
    )
    plan = draw_plan(tastes, count, inputs.key.rng("history ids", seed))
    digits = max(_FEWEST_ID_DIGITS, len(str(count)))
    ids = pa.array([f"h{number:0{digits}}" for number in range(1, count + 1)])
    segments = pa.array(tastes.cohort_segments, pa.string()).take(plan.cohorts)
    warehouse.put("histories", pa.table({"history_id": ids, "cohort": plan.cohorts, "segment": segments}))

    tables: dict[str, list[pa.Table]] = {"history_events": [], "twin_events": []}
    for part, (fit, rows) in enumerate(_parts(inputs, whole_fit)):
        # The sampler is tuned only as finely as a release of this size can show.
        trial_histories = int(np.clip(len(rows), _FEWEST_TRIAL_HISTORIES, _MOST_TRIAL_HISTORIES))
        rng = inputs.key.rng("trial draws", seed, str(part))
        sampler = tuned_sampler(fit, rng, trial_histories=trial_histories)
        style = tuned_style(sampler, rng, trial_histories=trial_histories)
        twins = rows[rows < _TWIN_HISTORIES]
        for table, drawn_rows, whole_plan in (
            ("history_events", rows, plan),
            ("twin_events", twins, plan.first_window()),
        ):
            rng = inputs.key.rng(table, seed, str(part))
            by_period = draw_events(sampler, style, whole_plan.only(drawn_rows), rng, mapper=inputs.workers.map_here)
            tables[table] += [_as_table(inputs, ids.take(drawn_rows), *entry) for entry in enumerate(by_period)]
    for table, parts in tables.items():
        warehouse.put(table, pa.concat_tables(parts))
    events = warehouse.value("select count(*) from history_events")
    canary = inputs.key.derive("canary", seed)[:32]
    return {"histories": count, "events": events, "canary": canary, "style": rounded(asdict(style))}


def _holdout(inputs: StageInputs) -> dict[str, float] | None:
    """The splits shape the histories only if they draw on different items."""
    return inputs.config.splits.model_dump() if inputs.config.splits.holdout_items else None


def _parts(inputs: StageInputs, fit: Fit) -> list[tuple[Fit, NDArray]]:
    """Returns each fit that is drawn from, with the positions of its histories."""
    splits, warehouse = inputs.config.splits, inputs.warehouse
    if not splits.holdout_items:
        return [(fit, np.arange(inputs.config.cohorts.total_histories))]
    items = warehouse.frame(
        "select item_key, category_id, object_text, max(weight) as weight "
        "from pool_items join item_pools using (item_key, category_id) group by all order by item_key"
    )
    for_test, for_others = parted(fit, held_out_items(items, splits.holdout_items, inputs.key.rng("holdout")))
    is_test = (deal_splits(warehouse, splits, inputs.key)["split"] == "test").to_numpy()
    parts = [(for_others, np.flatnonzero(~is_test)), (for_test, np.flatnonzero(is_test))]
    return [(part_fit, rows) for part_fit, rows in parts if len(rows)]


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
    also_depends_on=_holdout,
    also_reads=("splits",),
    tables=("history_events", "histories", "twin_events"),
    lineage=copied_from("item_pools", "item_key"),
)
