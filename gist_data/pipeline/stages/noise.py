"""Finds how much noise the privacy audit passes with."""

from dataclasses import asdict

import numpy as np

from gist_data.audit.findings import Finding, strongest_auc, worst_of
from gist_data.audit.refits import MoreNoise, Refitter
from gist_data.audit.targets import Audiences, Targets
from gist_data.display.progress import say
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.stages.auditing import rounded
from gist_data.pipeline.stages.noisy_weights import pools_with
from gist_data.pipeline.stages.too_small import too_few_items
from gist_data.pipeline.store import Summary
from gist_data.synthesis.draw.pools import Pool
from gist_data.synthesis.neighbours import Neighbours
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import FEWEST_MEMBERS, periods, too_few_users, users_outside_control

_MOST_ATTEMPTS = 10


def _compute(inputs: StageInputs) -> Summary:
    protection, members = inputs.protection, inputs.summaries["profiles"]["members"]
    if members < FEWEST_MEMBERS and not protection.is_guaranteed:
        raise too_few_users("the privacy audit could not decide", members, FEWEST_MEMBERS, inputs.config)
    refitter, more_noise = refitter_of(inputs), MoreNoise()
    for attempt in range(_MOST_ATTEMPTS):
        rng = inputs.key.rng("refits", inputs.summaries["noisy_items"]["fit"], str(attempt))
        findings, refits = refitter.decide(more_noise, rng, most_refits=protection.most_refits)
        pools = pools_with(inputs, more_noise.items)
        if protection.is_guaranteed:
            return _summary(inputs, more_noise, pools, findings, refits)
        if not findings or not all(len(pool.item_keys) for pool in pools):
            break
        if worst_of(findings).result.verdict == "pass":
            summary = _summary(inputs, more_noise, pools, findings, refits)
            if attempt:
                items_lost = summary["more_noise"]["items_lost"]
                say(f"  That passes. It cost {items_lost:.0%} of the items, and some fidelity")
            return summary
        more_noise = more_noise.against(findings)
        say(f"  {worst_of(findings).in_words}")
        say(f"  Trying {more_noise.items:g} times the least noise on items, and {more_noise.tastes:g} times on tastes")
    raise too_few_items(
        inputs, "the privacy audit does not pass with any noise that leaves items to draw", more_noise.items
    )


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


def _summary(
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


STAGE = Stage(
    name="noise",
    group="synthesis",
    description="Attacks on trial releases from fresh splits. With no guarantee, noise is added until they fail.",
    compute=_compute,
    upstream=(
        *("items", "events", "windows", "panels", "noisy_items", "item_counts", "taxonomy", "excluded_items"),
        *("item_pools", "neighbours", "profiles", "samples"),
    ),
    settings=("cohorts", "oracle"),
)
