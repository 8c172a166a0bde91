"""The whole demo, from a wheel and outside the checkout, and the two examples."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks.judge import planted_f1
from gist_data.evidence import EvidenceRule
from tests.support.commands import ROOT, finish, gist, refusal, start
from tests.support.projects import build


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    finish(start("--wheel", "--no-isolation", "--outdir", folder, ROOT, module="build"))
    finish(
        start("install", "--no-deps", "--no-index", "--target", folder / "site", *folder.glob("*.whl"), module="pip")
    )
    environment = {"PYTHONPATH": str(folder / "site")}
    origin = subprocess.check_output(
        [sys.executable, "-c", "import gist_data.storage.files as f; print(f.bundled('sql'))"],
        env=environment,
        cwd=folder,
        text=True,
    )
    assert origin.startswith(str(folder))
    return folder / "demo", finish(start("demo", env=environment, cwd=folder))


@pytest.mark.slow
def test_it_ends_with_a_leaderboard_and_the_releases_path(demo):
    folder, result = demo
    assert result.out.splitlines()[-1].endswith("demo/releases/clips/1.0.0")
    assert "95% interval" in result.out
    assert [line for line in result.err.splitlines() if "Warning" in line and "item popularity" not in line] == []
    [board] = json.loads((folder / "results/clips/1.0.0/leaderboard.json").read_text())["boards"]
    scores = {row["model"]: row["score"] for row in board["models"]}
    assert max(scores["baseline/popular"], scores["baseline/random"]) <= scores["baseline/clusters"] / 2


@pytest.mark.slow
def test_its_audits_pass_but_for_the_rare_items_that_are_left_out(demo):
    audit = json.loads((demo[0] / "releases/clips/1.0.0/audit.json").read_text())
    assert [audit[name]["verdict"] for name in ("privacy", "validity")] == ["pass", "pass"]
    for window in (audit["fidelity"], audit["fidelity"]["next_window"]):
        assert {name for name, row in window["measures"].items() if row["verdict"] != "pass"} <= {"item_popularity"}
    assert audit["fidelity"]["releasable_share"] > 0.7
    assert audit["privacy"]["attack_auc"] <= 0.56 < 0.9 <= audit["privacy"]["merged_auc"]


@pytest.mark.slow
def test_repeating_the_past_beats_popularity_and_suffers_from_drift(demo):
    command = (
        "evaluate",
        demo[0] / "releases/clips/1.0.0",
        "--task",
        "future",
        "-n",
        400,
        "--results",
        demo[0] / "future",
    )
    repeat, popular = gist(*command, "--model", "baseline/repeat", "--model", "baseline/popular", "--json").json[
        "models"
    ]
    assert repeat["score"] > popular["score"]
    assert repeat["recall_by_slice"]["drifted histories"] < repeat["recall_by_slice"]["stable histories"]


def test_the_oracles_rule_recovers_the_planted_interests(platform):
    assert planted_f1(platform, EvidenceRule()) >= 0.85


def test_it_overwrites_nobodys_files(tmp_path):
    (tmp_path / "gist.toml").write_text("mine")
    assert "would overwrite" in refusal("demo", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["movielens", "movietweetings"])
def test_an_example_builds_from_its_real_log(shared, tmp_path, name):
    (config := tmp_path / "gist.toml").write_text(
        (ROOT / "examples" / f"{name}.toml").read_text().replace("../../shared", str(shared))
        + '[embedding]\nprecision = "int8"\n[cohorts]\ntotal_histories = 500\n'
    )
    release = build(config)
    audit = json.loads((release / "audit.json").read_text())
    assert audit["privacy"]["attack_auc"] < 0.57 < 0.7 < audit["privacy"]["merged_auc"]
    events = pd.read_parquet(release / "data/test.parquet")
    assert events.groupby("user_id")["interaction_time"].agg(np.ptp).max() < pd.Timedelta(days=30)
