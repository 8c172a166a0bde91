"""Gives the privacy audit's verdict: from the refits, unless the release itself is clearly unsafe."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gist_data.audit.findings import strongest_auc
from gist_data.audit.privacy import attack_a_merge, audit_release
from gist_data.audit.sides import load_histories
from gist_data.audit.targets import Audiences, Shown, Targets
from gist_data.errors import GistError
from gist_data.pipeline.audits import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.build import Build
from gist_data.pipeline.records import ATTACK_SCORES, Record, all_records
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import periods


def _earlier(build: Build) -> list[Record]:
    """Under another key, users cannot be matched. An older gist-data kept no scores."""
    return [
        record
        for record in all_records(build.project, of_every_name=True)
        if record.key_id == build.key.id
        and (not build.record or record.built_at < build.record.built_at)
        and _scores_file(build, record).exists()
    ]


def _scores_file(build: Build, record: Record) -> Path:
    return build.project.records.parent / record.name / record.version / ATTACK_SCORES


def _settings(build: Build) -> Any:
    return audited_tables(build), [(record.title, record.built_at) for record in _earlier(build)]


def _compute(build: Build) -> Facts:
    warehouse, sample, count = build.warehouse, build.sample, periods(build.config)
    audiences = Audiences(item_totals(warehouse, "all_viewers", count), drawable_categories(warehouse))
    targets = Targets(sample, audiences, build.config.oracle, build.key.rng("targets"))
    histories = load_histories(warehouse, *range(count))
    segments = warehouse.arrow("select coalesce(segment, '') from histories order by history_id")[0].to_numpy()
    scores = targets.attack(Shown(histories, np.bincount(histories.item, minlength=audiences.viewers.size), segments))
    canary = build.facts("history_events")["canary"]
    warehouse.put("privacy", pd.DataFrame({"user_key": targets.user_keys, "canary": canary, **scores}))

    earlier = {record.title: _read_scores(_scores_file(build, record)) for record in _earlier(build)}
    # The same histories under another version tell nothing new.
    earlier = {title: own for title, own in earlier.items() if own["canary"].iloc[0] != canary}
    distinct = {own["canary"].iloc[0]: own for own in earlier.values()}
    found = audit_release(targets, sample, scores, list(distinct.values()))
    merged = attack_a_merge(targets, sample, audiences.viewers.size)
    # No merge holds light users.
    merged_aucs = {(own.attack, own.group): own.result.auc for own in merged if own.group != "light_users"}
    facts: Facts = build.facts("noise") | found | {"merged_auc": strongest_auc(merged), "attacked_with": list(earlier)}
    facts["attacks"] = [
        row | {"merged_auc": merged_aucs.get((row["attack"], row["group"]))} for row in facts["attacks"]
    ]
    if failure := found["this_release"]["failure"]:
        facts |= {"verdict": "fail", "reason": failure}
    elif failure := found.get("together", {}).get("failure"):
        facts |= {"verdict": "fail", "reason": f"Together with {', '.join(earlier)}: {failure}"}
    return rounded(facts)


def _read_scores(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path).set_index("user_key")
    except (KeyError, ValueError):
        raise GistError(f"{path} is damaged. Restore it from a backup.") from None


STAGE = Stage(
    name="privacy",
    asset="privacy",
    group="audits",
    description="Attacks on the release, alone and with earlier ones. With no guarantee, only a pass is published.",
    compute=_compute,
    upstream=("oracle", "windows", "noise", "item_counts", "excluded_items", *STAGES_OF_THE_SIDES),
    settings=_settings,
    tables=("privacy",),
)
