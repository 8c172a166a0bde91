"""What the stages that attack trial releases share."""

from dataclasses import asdict

import numpy as np

from gist_data.audit.findings import Finding, strongest_auc, worst_of
from gist_data.audit.refits import MoreNoise, Refitter
from gist_data.audit.targets import Audiences, Targets
from gist_data.pipeline.stage import StageInputs
from gist_data.pipeline.stages.auditing import rounded
from gist_data.pipeline.store import Summary
from gist_data.synthesis.draw.pools import Pool
from gist_data.synthesis.neighbours import Neighbours
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import periods, users_outside_control

STAGES_OF_THE_TRIALS = (
    *("items", "events", "windows", "panels", "noisy_items", "item_counts", "taxonomy", "excluded_items"),
    *("item_pools", "neighbours", "profiles", "samples"),
)


def attack_trials(
    inputs: StageInputs, refitter: Refitter, more_noise: MoreNoise, *, attempt: int
) -> tuple[list[Finding], int]:
    """Returns the findings, and the number of trials."""
    rng = inputs.key.rng("refits", inputs.summaries["noisy_items"]["fit"], str(attempt))
    return refitter.decide(more_noise, rng, most_refits=inputs.protection.most_refits)


def refitter_of(inputs: StageInputs) -> Refitter:
    config, warehouse = inputs.config, inputs.warehouse
    category_ids = drawable_categories(warehouse, unasked_too=bool(config.taxonomy.label_items))
    category_ids *= np.isin(category_ids, inputs.real_data.members.category_ids)
    audiences = Audiences(item_totals(warehouse, "viewers", periods(config)), category_ids)
    sample = inputs.real_data.sample.only(inputs.real_data.sample.is_member)
    eligible, light = users_outside_control(warehouse)
    profiles = inputs.summaries["profiles"]
    members = min(round(profiles["members"] / profiles["share"]), eligible)
    return Refitter(
        config=config,
        rho=inputs.protection.rho,
        targets=Targets(sample, audiences, config.oracle, inputs.key.rng("targets")),
        users=(members, light + eligible - members),
        members=inputs.real_data.members,
        clipped_views=item_totals(warehouse, "clipped_views", periods(config)),
        category_ids=category_ids,
        neighbours=Neighbours.read(inputs.folder),
    )


def summary_of(
    inputs: StageInputs, more_noise: MoreNoise, pools: list[Pool], findings: list[Finding], refits: int
) -> Summary:
    verdict, reason = "inconclusive", "Trial releases had too few items to be attacked."
    if findings:
        worst = worst_of(findings)
        verdict, reason = worst.result.verdict, worst.in_words
    if verdict == "pass":
        reason = "Every attack's intervals lie below its bounds."
    items = len(np.unique(np.concatenate([pool.item_keys for pool in pools])))
    items_lost = round(1 - items / inputs.summaries["item_pools"]["items"], 2)
    return rounded(
        {
            "verdict": verdict,
            "reason": reason,
            "attack_auc": strongest_auc(findings),
            "attacks": [finding.row for finding in findings],
            "refits": refits,
            "more_noise": asdict(more_noise) | {"items_lost": items_lost},
        }
    )
