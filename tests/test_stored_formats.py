"""Files in each stored format. Every later version must go on opening them."""

import datetime
import json
import shutil

import pandas as pd
import pytest

from gist_data.pipeline.build import open_build
from gist_data.project.fits import PARTS, StoredFit, fit_file
from gist_data.project.folders import Project
from gist_data.project.ledger import Ledger
from gist_data.project.records import ATTACK_SCORES, all_records, read_attack_scores, twin_of
from gist_data.project.request import Request
from gist_data.release.read import Release
from gist_data.release.verify import write_checksums
from gist_data.storage.keys import load_key
from gist_data.synthesis.model import NoisyItems, NoisyTastes
from gist_data.taxonomy.exchange import read_taxonomy
from tests.support.commands import ROOT, gist, refusal
from tests.support.projects import build, write_config


def project_from(sample, tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures" / sample, tmp_path / "project")
    (folder / "private").rename(folder / ".gist")
    return folder


@pytest.fixture
def project(tmp_path):
    return project_from("v1", tmp_path)


@pytest.fixture
def guaranteed(tmp_path, monkeypatch):
    """With segments, an LLM's labels, a ledger, fits, and results with their details."""
    monkeypatch.delenv("GIST_DATA_KEY")
    return project_from("v2/guarantee", tmp_path)


@pytest.fixture
def stored(project):
    return project / "releases/tiny/1.0.0"


def test_the_release_verifies_exports_and_is_scored_on_both_tasks(stored, tmp_path):
    gist("verify", stored)
    gist("export", stored, "--out", tmp_path / "out")
    for task, model in (("interests", "baseline/clusters"), ("future", "baseline/repeat")):
        [row] = gist("evaluate", stored, "--task", task, "--model", model, "--results", tmp_path / "r", "--json").json[
            "models"
        ]
        assert row["score"] > 0


def test_verify_warns_of_the_releases_weak_privacy_and_not_of_a_new_ones(stored, release):
    result = gist("verify", stored, "--json")
    assert (result.json["ok"], len(result.json["warnings"]), "can be recognised" in result.err) == (True, 1, True)
    assert gist("verify", release, "--json").json["warnings"] == []


def test_the_release_keeps_strict_as_its_default_and_takes_the_newer_protocols_and_probes(stored, tmp_path):
    command = ("evaluate", stored, "--model", "baseline/clusters", "--split", "all", "--results", tmp_path, "--json")
    assert gist(*command).json["settings"]["protocol"] == "strict"
    for options in (("--protocol", "evidence"), ("--protocol", "tags"), ("--task", "probes")):
        assert gist(*command, *options).json["ceiling"]["score"] == 1


@pytest.mark.parametrize("version", ["v1", "v2", "v2/guarantee"])
def test_the_results_give_the_scores_that_they_gave(version, tmp_path):
    results = shutil.copytree(ROOT / "tests/fixtures" / version / "results", tmp_path / "results")

    def scores(document):
        return {(board["id"], row["label"]): row["score"] for board in document["boards"] for row in board["models"]}

    before = scores(json.loads((results / "leaderboard.json").read_text()))
    assert scores(gist("leaderboard", results, "--json").json) == pytest.approx(before)


def test_an_exported_oracle_gives_the_releases_own_scores(stored, tmp_path):
    command = (
        "evaluate",
        stored,
        "--model",
        "baseline/clusters",
        "--protocol",
        "paper",
        "--results",
        tmp_path,
        "--json",
    )
    supplied = gist(*command, "--oracle", ROOT / "tests/fixtures/v2/export/oracle.json")
    assert supplied.json["models"][0]["score"] == gist(*command).json["models"][0]["score"] > 0


def test_the_stored_replies_are_used_with_no_request(project, stored):
    options = ("--model", "scripted", "--base-url", "http://127.0.0.1:47113/v1", "--results", project / "results")
    assert (
        gist("evaluate", stored, *options, "--reuse-replies", "--dry-run", "--json").json["models"][0]["requests"] == 0
    )


@pytest.mark.slow
def test_the_config_key_and_record_build_a_comparable_next_release(project, stored, monkeypatch):
    monkeypatch.delenv("GIST_DATA_KEY")
    opened = Project.open(project / "gist.toml")
    [record] = all_records(opened)
    assert load_key(opened.private / "key").id == record.key_id
    assert len(twin_of(opened, Release.open(stored)).events())
    assert "published by gist-data 0.1.0" in refusal("build", "-c", opened.config_path, "--version", "1.0.0")
    log = pd.read_csv(project / "log.csv.gz")  # its 64 users are too few for an audit to pass
    pd.concat(log.assign(user=log["user"].astype(str) + f"-{n}") for n in range(8)).to_csv(
        project / "log.csv.gz", index=False
    )
    assert gist("diff", stored, build(opened.config_path, "1.1.0"), "--json").json["comparable"]


def test_runs_without_details_are_compared_and_explained(project):
    results = project / "results"
    assert gist("compare", results, "scripted", "scripted", "--json", status=1).json["difference"] == 0
    explained = gist("explain", results, "--model", "scripted", "--history", "h0001", "--json").json
    assert (explained["missed"], len(explained["claims"])) == (["Baking"], 2)


def test_a_baseline_file_and_a_runs_details_open(guaranteed):
    results = guaranteed / "results"
    compared = gist("compare", results, guaranteed / "baseline.json", "baseline/random", "--json", status=1).json
    assert compared["verdict"] == "worse"
    [history, *_] = pd.read_parquet(results / "scores.parquet")["user_id"]
    explained = gist("explain", results, "--model", "main", "--history", history, "--json").json
    assert (explained["score"], len(explained["replies"]), explained["missed"]) == (1, 1, [])


@pytest.mark.slow
def test_old_charges_count_and_old_fits_and_labels_open(guaranteed):
    old, ledger = guaranteed / "releases/tiny/1.0.0", guaranteed / ".gist/ledger.json"
    assert gist("verify", old, "--json").json["warnings"] == []
    assert [StoredFit.read(path).model for path in guaranteed.glob(".gist/fits/*")] == [1, 1]
    spent = json.loads(ledger.read_text())["charges"]
    new = build(guaranteed / "gist.toml", "1.1.0")  # nothing answers at the labeller's URL
    assert json.loads(ledger.read_text())["charges"].items() > spent.items()
    assert Release.open(new).audit()["privacy"]["total_epsilon"] > 30  # two fits at 20
    assert Release.open(new).manifest["counts"]["histories"] == 20  # its max_histories
    assert gist("diff", old, new, "--json").json["comparable"]


def test_verify_warns_of_a_release_behind_the_exact_floor(guaranteed):
    """The sample was built under a guarantee, so this takes that out of its manifest."""
    folder = guaranteed / "releases/tiny/1.0.0"
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["privacy"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    write_checksums(folder)
    assert "exact floor of viewers" in gist("verify", folder).err


def test_a_project_in_todays_formats_opens_whole(tmp_path, monkeypatch):
    """Its version 1.0.0 has measured protection, and 1.1.0 a guarantee."""
    monkeypatch.delenv("GIST_DATA_KEY")
    folder = project_from("v3/project", tmp_path)
    project = Project.open(folder / "gist.toml")
    measured, guaranteed = all_records(project)
    assert (measured.has_guarantee, guaranteed.total_delta, project.config.cohorts.total_histories) == (False, 1e-7, 20)
    assert len(read_attack_scores(project.record_folder("1.0.0") / ATTACK_SCORES).by_user) == 160
    spending = Ledger(project).spending
    assert (round(spending.epsilon(), 2), spending.delta) == (20, 1e-7)
    items, tastes = (StoredFit.read(project.record_folder("1.1.0") / fit_file(part)) for part in PARTS)
    assert {items.id, tastes.id} == spending.charges.keys()
    assert len(NoisyItems(**items.noisy).clipped_views[0]) == 8 * len(NoisyTastes(**tastes.noisy).category_ids)
    assert len(read_taxonomy(str(folder / "exported.csv")).categories) == 4
    for version in ("1.0.0", "1.1.0"):
        assert gist("verify", project.release_folder(version), "--json").json["warnings"] == []
        assert len(twin_of(project, Release.open(project.release_folder(version))).events())


def test_two_months_keep_their_trend_and_their_fits_are_not_paid_for_again(tmp_path, monkeypatch):
    """Both releases have a guarantee, fits with taste and order, and a standing model's scores."""
    monkeypatch.delenv("GIST_DATA_KEY")
    folder = project_from("v3/months", tmp_path)
    project = Project.open(folder / "gist.toml")
    stored = json.loads((project.results / "trend.json").read_text())
    trend = gist("trend", "-c", project.config_path, "--json").json
    assert trend["versions"] == stored["versions"] == ["1.0.0", "1.1.0"]
    for name, entries in stored["models"].items():
        assert [entry["score"] for entry in trend["models"][name]] == pytest.approx([one["score"] for one in entries])

    tastes = StoredFit.read(project.record_folder("1.1.0") / fit_file("tastes"))
    assert tastes.model == 3 and "runs" in NoisyTastes(**tastes.noisy).sequences
    charges = Ledger(project).spending.charges
    with open_build(project, Request("1.2.0", datetime.date(2026, 3, 31))) as again:
        assert again.summary("noisy_items")["fit"] in charges
    assert Ledger(project).spending.charges == charges


def test_settings_that_are_gone_are_dropped_from_a_config(project):
    config = project / "gist.toml"
    config.write_text(config.read_text() + "[privacy]\nblock_inconclusive = true\n[panels]\nreference = 0.1\n")
    assert Project.open(config).config.cohorts.total_histories == 5_000


@pytest.mark.parametrize(
    ("stated", "items", "model", "precision"),
    [
        (None, {"category": "genre"}, "L6", "fp32"),
        (1, {}, "L6", "fp32"),
        (2, {}, "L12", "fp32"),
        (2, {"category": "genre"}, "L6", "int8"),
    ],
)
def test_the_default_embedding_follows_the_labels_but_an_old_config_keeps_its_own(
    tmp_path, stated, items, model, precision
):
    settings = {
        "name": "x",
        "events": {"path": "log", "user": "u", "item": "i"},
        "signals": {"implicit_positive": "true"},
    }
    embedding = Project.open(
        write_config(tmp_path / "gist.toml", settings, format_version=stated, items=items)
    ).config.embedding
    assert (embedding.model.split("-")[-2], embedding.precision) == (model, precision)


def test_a_newer_format_is_refused(project):
    run = next(project.glob("results/runs/*.json"))
    run.write_text(json.dumps(json.loads(run.read_text()) | {"format_version": 99}))
    assert "Upgrade gist-data" in refusal("leaderboard", project / "results")
