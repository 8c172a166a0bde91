"""Runs the fidelity audit."""

import numpy as np

from gist_data.audit.fidelity import audit_fidelity
from gist_data.audit.realism import real_or_drawn_auc
from gist_data.pipeline.audits import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.windows import periods


def _compute(build: Build) -> Facts:
    warehouse, rng = build.warehouse, build.key.rng("fidelity audit")
    names = dict(warehouse.rows("select category_id, category_name from categories"))
    results = []
    for period in range(periods(build.config)):
        counted = warehouse.frame("select item_key, viewers from item_viewers where period = $period", period=period)
        viewers = np.bincount(counted["item_key"], counted["viewers"], warehouse.value("select count(*) from items"))
        sides, has_times = build.sides(period), bool(build.config.events.time)
        results.append(
            audit_fidelity(sides, build.config.oracle, rng, viewers=viewers, names=names, has_times=has_times)
        )
    first, *later = results
    first["real_or_drawn_auc"] = real_or_drawn_auc(build.sides(0), rng)
    for result in later:
        first["next_window"] = {name: value for name, value in result.items() if name != "charts"}
        if (first["verdict"], result["verdict"]) == ("pass", "warn"):
            first |= {"verdict": "warn", "reason": f"In the next window: {result['reason']}"}
    return rounded(first)


STAGE = Stage(
    name="fidelity",
    asset="fidelity",
    group="audits",
    description="How far the histories lie from control users.",
    compute=_compute,
    upstream=("oracle", "windows", *STAGES_OF_THE_SIDES),
    settings=audited_tables,
)
