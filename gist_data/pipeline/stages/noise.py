"""Finds how much noise the privacy audit passes with."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gist_data.audit.findings import Finding, strongest_auc, worst_of
from gist_data.audit.refits import MoreNoise, Refitter
from gist_data.audit.targets import Audiences, Targets
from gist_data.display.progress import say
from gist_data.pipeline.audits import rounded
from gist_data.pipeline.build import Build
from gist_data.pipeline.noisy_weights import pools_with
from gist_data.pipeline.stage import Facts, Stage
from gist_data.pipeline.too_small import too_few_items
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import FEWEST_MEMBERS, periods, too_few_users

_MOST_ATTEMPTS = 10


def _settings(build: Build) -> Any:
    config = build.config
    return config.cohorts.model_dump(), config.oracle.model_dump(), config.users and config.users.segments


def _compute(build: Build) -> Facts:
    protection, members = build.protection, build.facts("profiles")["members"]
    if members < FEWEST_MEMBERS and not protection.is_guaranteed:
        raise too_few_users("the privacy audit could not decide", members, FEWEST_MEMBERS, build.config)
    refitter, more = refitter_of(build), MoreNoise()
    for attempt in range(_MOST_ATTEMPTS):
        rng = build.key.rng("refits", build.facts("noisy_items")["fit"], str(attempt))
        findings, refits = refitter.decide(more, rng, most_refits=protection.most_refits)
        if protection.is_guaranteed:
            return _facts(build, more, findings, refits)
        if not (findings and all(len(pool.item_keys) for pool in pools_with(build, more.items))):
            break
        if worst_of(findings).result.verdict == "pass":
            facts = _facts(build, more, findings, refits)
            if attempt:
                say(f"  That passes. It cost {facts['more_noise']['items_lost']:.0%} of the items, and some fidelity")
            return facts
        more = more.against(findings)
        say(f"  {worst_of(findings).in_words}")
        say(f"  Trying {more.items:g} times the least noise on items, and {more.tastes:g} times on tastes")
    raise too_few_items(build, "the privacy audit does not pass with any noise that leaves items to draw", more.items)


def refitter_of(build: Build) -> Refitter:
    config, warehouse = build.config, build.warehouse
    category_ids = drawable_categories(warehouse, unasked_too=bool(config.taxonomy.label_items))
    category_ids *= np.isin(category_ids, build.members.category_ids)
    audiences = Audiences(item_totals(warehouse, "viewers", periods(config)), category_ids)
    sample = build.sample.only(build.sample.is_member)
    [(eligible, light)] = warehouse.rows(
        "select count_if(is_eligible), count_if(not is_eligible) from panels where panel = 'member'"
    )
    profiles = build.facts("profiles")
    members = min(round(profiles["members"] / profiles["share"]), eligible)
    return Refitter(
        config=config,
        rho=build.protection.rho,
        targets=Targets(sample, audiences, config.oracle, build.key.rng("targets")),
        users=(members, light + eligible - members),
        members=build.members,
        says=item_totals(warehouse, "say", periods(config)),
        category_ids=category_ids,
    )


def _facts(build: Build, more: MoreNoise, findings: list[Finding], refits: int) -> Facts:
    worst = worst_of(findings) if findings else None
    verdict = worst.result.verdict if worst else "inconclusive"
    reason = worst.in_words if worst else "Trial releases had too few items to be attacked."
    items = len(np.unique(np.concatenate([pool.item_keys for pool in pools_with(build, more.items)])))
    return rounded(
        {
            "verdict": verdict,
            "reason": "Every attack's intervals lie below its bounds." if verdict == "pass" else reason,
            "attack_auc": strongest_auc(findings),
            "attacks": [finding.row for finding in findings],
            "refits": refits,
            "more_noise": asdict(more) | {"items_lost": round(1 - items / build.facts("pool_items")["items"], 2)},
        }
    )


STAGE = Stage(
    name="noise",
    asset="noise",
    group="synthesis",
    description="Attacks on trial releases from fresh splits. With no guarantee, noise is added until they fail.",
    compute=_compute,
    upstream=(
        *("items", "events", "windows", "panels", "noisy_items", "item_counts", "categories", "excluded_items"),
        *("pool_items", "profiles", "sampled_events"),
    ),
    settings=_settings,
)
