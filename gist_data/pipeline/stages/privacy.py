"""Gives the privacy audit's verdict: from the refits, unless the release itself is clearly unsafe."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gist_data.audit.findings import Finding, strongest_auc
from gist_data.audit.privacy import attack_a_merge, audit_release
from gist_data.audit.targets import Audiences, Shown, Targets
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.stages.auditing import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.store import Summary
from gist_data.project.records import ATTACK_SCORES, read_attack_scores
from gist_data.storage.files import file_digest
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import periods


def _compute(inputs: StageInputs) -> Summary:
    warehouse, sample, period_count = inputs.warehouse, inputs.real_data.sample, periods(inputs.config)
    audiences = Audiences(item_totals(warehouse, "all_viewers", period_count), drawable_categories(warehouse))
    targets = Targets(sample, audiences, inputs.config.oracle, inputs.key.rng("targets"))
    histories = inputs.real_data.histories(*range(period_count))
    segments = warehouse.arrow("select coalesce(segment, '') from histories order by history_id")[0].to_numpy()
    item_counts = np.bincount(histories.item, minlength=audiences.viewers.size)
    scores = targets.attack(Shown(histories, item_counts, segments))
    canary = inputs.summaries["histories"]["canary"]
    warehouse.put("privacy", pd.DataFrame({"user_key": targets.user_keys, "canary": canary, **scores}))

    # An earlier release with the same canary has the same histories, so it tells an attacker nothing new.
    earlier = {title: read_attack_scores(path) for title, path in _earlier_scores(inputs).items()}
    earlier = {title: stored for title, stored in earlier.items() if stored.canary != canary}
    distinct = {stored.canary: stored.by_user for stored in earlier.values()}
    on_the_release = audit_release(targets, sample, scores, list(distinct.values()))

    summary: Summary = (inputs.summaries["trials"] or inputs.summaries["noise"]) | on_the_release
    summary |= _beside_a_merge(summary["attacks"], attack_a_merge(targets, sample, audiences.viewers.size))
    summary["attacked_with"] = list(earlier)
    if failure := on_the_release["this_release"]["failure"]:
        summary |= {"verdict": "fail", "reason": failure}
    elif failure := on_the_release.get("together", {}).get("failure"):
        summary |= {"verdict": "fail", "reason": f"Together with {', '.join(earlier)}: {failure}"}
    return rounded(summary)


def _earlier_scores(inputs: StageInputs) -> dict[str, Path]:
    """Finds earlier releases' attack scores, by the release's title. Records of format 1 have none."""
    paths = {title: folder / ATTACK_SCORES for title, folder in inputs.earlier_records().items()}
    return {title: path for title, path in paths.items() if path.exists()}


def _audited_releases(inputs: StageInputs) -> Any:
    return audited_tables(inputs), {title: file_digest(path) for title, path in _earlier_scores(inputs).items()}


def _beside_a_merge(attacks: list[Summary], on_a_merge: list[Finding]) -> Summary:
    """Adds what each attack makes of merged real events. No merge holds light users."""
    aucs = {(found.attack, found.group): found.result.auc for found in on_a_merge if found.group != "light_users"}
    return {
        "attacks": [row | {"merged_auc": aucs.get((row["attack"], row["group"]))} for row in attacks],
        "merged_auc": strongest_auc(on_a_merge),
    }


STAGE = Stage(
    name="privacy",
    group="audits",
    description="Attacks on the release, alone and with earlier ones. With no guarantee, only a pass is published.",
    compute=_compute,
    upstream=("oracle", "windows", "noise", "trials", "item_counts", "excluded_items", *STAGES_OF_THE_SIDES),
    also_depends_on=_audited_releases,
    tables=("privacy",),
)
