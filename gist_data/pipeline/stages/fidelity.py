"""Runs the fidelity audit."""

from numpy.typing import NDArray

from gist_data.audit.fidelity import audit_fidelity
from gist_data.audit.realism import real_or_drawn_auc
from gist_data.pipeline.audits import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.build import Build
from gist_data.pipeline.noisy_weights import weights_of
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import periods


def _compute(build: Build) -> Facts:
    warehouse, rng = build.warehouse, build.key.rng("fidelity audit")
    names = dict(warehouse.rows("select category_id, category_name from categories"))
    results, viewers = [], item_totals(warehouse, "viewers", periods(build.config)).ravel()
    for period in range(periods(build.config)):
        sides, has_times = build.sides(period), bool(build.config.events.time)
        results.append(
            audit_fidelity(sides, build.config.oracle, rng, viewers=viewers, names=names, has_times=has_times)
        )
    first, *later = results
    first["real_or_drawn_auc"] = real_or_drawn_auc(build.sides(0), rng)
    is_releasable = weights_of(build, build.facts("noise")["more_noise"]["items"]).max(axis=0) > 0
    first["releasable_share"] = _share_of_control_events(build, is_releasable)
    for result in later:
        first["next_window"] = {name: value for name, value in result.items() if name != "charts"}
        if (first["verdict"], result["verdict"]) == ("pass", "warn"):
            first |= {"verdict": "warn", "reason": f"In the next window: {result['reason']}"}
    return rounded(first)


def _share_of_control_events(build: Build, is_releasable: NDArray) -> float | None:
    """Those on items that stand clear of the noise, whatever their label."""
    events = build.sample.events
    items = events.item[~(build.sample.is_member | build.sample.is_light)[events.owner]] % len(is_releasable)
    return float(is_releasable[items].mean()) if len(items) else None


STAGE = Stage(
    name="fidelity",
    asset="fidelity",
    group="audits",
    description="How far the histories lie from control users.",
    compute=_compute,
    upstream=("oracle", "windows", "noisy_items", "noise", *STAGES_OF_THE_SIDES),
    settings=audited_tables,
)
