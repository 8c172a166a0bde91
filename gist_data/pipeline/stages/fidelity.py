"""Runs the fidelity audit."""

import functools
import operator

import numpy as np
from numpy.typing import NDArray

from gist_data.audit.advice import advice_for
from gist_data.audit.coherence import Wording
from gist_data.audit.fidelity import audit_fidelity
from gist_data.audit.realism import real_or_drawn_auc
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.stages.auditing import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.stages.circumstances import STAGES_OF_THE_ADVICE, circumstances_of
from gist_data.pipeline.stages.noisy_weights import weights_of
from gist_data.pipeline.store import Summary
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import periods
from gist_data.text.words import tf_idf


def _compute(inputs: StageInputs) -> Summary:
    warehouse, config = inputs.warehouse, inputs.config
    names = dict(warehouse.rows("select category_id, category_name from categories"))
    viewers = item_totals(warehouse, "viewers", periods(config))
    by_period = [inputs.real_data.sides(period) for period in range(periods(config))]
    texts = warehouse.frame("select item_key, item_text from pool_items join items using (item_key)")
    text_of = texts.set_index("item_key")["item_text"]
    released = [np.unique(sides.histories.item) for sides in by_period]
    wordings = [Wording(items, tf_idf(text_of[items % viewers.shape[1]].tolist())) for items in released]

    def audit(period: int) -> Summary:
        return audit_fidelity(
            by_period[period],
            config.oracle,
            inputs.key.rng("fidelity audit", str(period)),
            viewers=viewers.ravel(),
            names=names,
            wording=wordings[period],
            has_times=bool(config.events.time),
            next_sides=by_period[period + 1] if period + 1 < len(by_period) else None,
        )

    classify = functools.partial(
        real_or_drawn_auc, by_period[0], wordings[0], config.oracle, inputs.key.rng("classifier")
    )
    audits = [functools.partial(audit, period) for period in range(len(by_period))]
    auc, first, *later = inputs.workers.map_here(operator.call, [classify, *audits])
    first["real_or_drawn_auc"] = auc
    circumstances = functools.cache(lambda: circumstances_of(inputs))
    is_releasable = weights_of(inputs, inputs.summaries["noise"]["more_noise"]["items"]).max(axis=0) > 0
    first["releasable_share"] = _share_of_control_events(inputs, is_releasable)
    for name, row in (entry for window in (first, *later) for entry in window["measures"].items()):
        if row["verdict"] == "warn":
            row["advice"] = advice_for(name, circumstances(), limit=row["limit"] - row["real_sample"])
    for result in later:
        first["next_window"] = {name: value for name, value in result.items() if not name.endswith("charts")}
        if (first["verdict"], result["verdict"]) == ("pass", "warn"):
            first |= {"verdict": "warn", "reason": f"In the next window: {result['reason']}"}
    return rounded(first)


def _share_of_control_events(inputs: StageInputs, is_releasable: NDArray) -> float | None:
    """Returns the share of the control's events whose items stand clear of the noise, whatever their label."""
    sample = inputs.real_data.sample
    is_control = ~(sample.is_member | sample.is_light)
    items = sample.events.item[is_control[sample.events.owner]] % len(is_releasable)
    return float(is_releasable[items].mean()) if len(items) else None


STAGE = Stage(
    name="fidelity",
    group="audits",
    description="How far the histories lie from control users.",
    compute=_compute,
    upstream=("oracle", *STAGES_OF_THE_ADVICE, *STAGES_OF_THE_SIDES),
    also_depends_on=audited_tables,
)
