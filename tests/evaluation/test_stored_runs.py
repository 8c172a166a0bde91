"""Runs in format 3 and replies in format 2. Every later version must go on opening them."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from pydantic import TypeAdapter

from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.judges.function import read_verdict
from gist_data.evaluation.profilers.answer_store import read_entry
from gist_data.evaluation.stored.runs import read_run, write_run
from gist_data.evaluation.tasks.interests.answers import Answer
from gist_data.release.manifest import read_manifest
from gist_data.release.read import Release
from gist_data.storage.cache import Cache
from tests.support.commands import ROOT, gist, refusal

RELEASE = ROOT / "tests/fixtures/v2/guarantee/releases/tiny/1.0.0"


@pytest.fixture
def sample(tmp_path):
    """`main` is finished. `candidate` finished on another model, and its next attempt left one of three unscored."""
    return shutil.copytree(ROOT / "tests/fixtures/v3/gate", tmp_path / "gate")


def dry_run(sample, name, *options):
    url = json.loads((sample / "baseline.json").read_text())["sent"]["url"]
    options += ("--model", "scripted", "--base-url", url, "--name", name, "-n", 3, "--results", sample / "results")
    return ("evaluate", RELEASE, *options, "--dry-run", "--json")


def test_the_runs_give_the_scores_and_the_usage_that_they_gave(sample):
    def figures(document):
        return {row["label"]: (row["score"], row["usage"]) for row in document["boards"][0]["models"]}

    before = figures(json.loads((sample / "results/leaderboard.json").read_text()))
    assert figures(gist("leaderboard", sample / "results", "--json").json) == before


def test_the_baseline_is_compared_with_the_latest_attempt(sample):
    compared = gist("compare", sample / "results", sample / "baseline.json", "candidate", "--json", status=1).json
    assert (compared["verdict"], compared["new"]["errors"]) == ("incomplete", 1)
    models = [compared[side]["reported_models"] for side in ("base", "new")]
    assert models == [{"scripted-1": 3}, {"scripted-2": 2}]


def test_the_replies_resume_only_the_unfinished_run(sample):
    commands = [dry_run(sample, "candidate"), dry_run(sample, "main"), dry_run(sample, "main", "--reuse-replies")]
    assert [gist(*command).json["models"][0]["requests"] for command in commands] == [1, 3, 0]


def test_a_reply_in_a_newer_format_is_refused(sample):
    with closing(sqlite3.connect(sample / "results/replies.db")) as database, database:
        database.execute("update entries set value = ?", [b'{"format_version": 99}'])
    assert "Upgrade gist-data" in refusal(*dry_run(sample, "candidate"))


def test_a_run_is_written_back_byte_for_byte(sample, tmp_path):
    write_run(tmp_path / "copy.json", read_run(sample / "baseline.json"))
    assert (tmp_path / "copy.json").read_bytes() == (sample / "baseline.json").read_bytes()


def test_a_paper_run_in_format_1_keeps_its_unjoined_oracle(tmp_path):
    document = json.loads((ROOT / "tests/fixtures/v1/results/runs/451d7bc2400a-4bf6cad48a9e.json").read_text())
    document["board"]["protocol"] = "paper"
    (tmp_path / "run.json").write_text(json.dumps(document))
    assert read_run(tmp_path / "run.json").outcomes[0].scores == {"joined_oracle_size": 3}


def test_a_release_from_before_sure_labels_is_known_as_one():
    oldest = from_release(Release.open(ROOT / "tests/fixtures/v1/releases/tiny/1.0.0"))
    assert (oldest.has_only_sure_labels, oldest.prompt_names_language) == (False, False)
    assert from_release(Release.open(RELEASE)).has_only_sure_labels


def test_judged_runs_a_functions_verdicts_and_a_revised_manifest_open(tmp_path):
    sample = shutil.copytree(ROOT / "tests/fixtures/v3/judged", tmp_path / "judged")
    results = sample / "results"
    before, after = json.loads((results / "leaderboard.json").read_text()), gist("leaderboard", results, "--json").json
    for figure in ("score", "sensitive", "dislikes", "cut_names", "judge_check"):
        assert after["boards"][0]["models"][0][figure] == before["boards"][0]["models"][0][figure] != 0
    [history, *_] = [outcome.user_id for outcome in read_run(next(results.glob("runs/*"))).outcomes]
    explained = gist("explain", results, "--model", "main", "--history", history, "--json").json
    assert [claim["interest"] for claim in explained["dislikes"]] == ["politics"]
    with closing(sqlite3.connect(results / "replies.db")) as database:
        verdicts = [read_verdict(value) for (value,) in database.execute("select value from entries")]
    assert (len(verdicts), all(map(any, verdicts))) == (4, True)
    assert read_manifest(sample)["scoring_revision"] == 2


def test_runs_with_repeats_and_on_real_users_a_functions_answers_and_a_blind_copy_open(tmp_path):
    sample = shutil.copytree(ROOT / "tests/fixtures/v3/production", tmp_path / "sample")
    [before] = json.loads((sample / "private/real/leaderboard.json").read_text())["boards"]
    [after] = gist("leaderboard", sample / "private/real", "--json").json["boards"]
    assert (after["both_ways"], after["models"]) == (before["both_ways"], before["models"])
    assert (len(after["both_ways"]), max(row.get("repeats", {}).get("count", 1) for row in after["models"])) == (1, 2)

    cache = Cache(sample / "results/replies.db")
    with closing(sqlite3.connect(sample / "results/replies.db")) as database:
        entries = [read_entry(cache, key) for (key,) in database.execute("select key from entries").fetchall()]
    answers = [TypeAdapter(Answer).validate_python(entry["answer"]) for entry in entries if "answer" in entry]
    assert [interest.name for answer in answers for interest in answer.interests] == ["chess"] * 6
    assert [entry["is_finished"] for entry in entries if "code" in entry] == [True, True]

    gist("verify", sample / "blind")
    assert "blind copy" in refusal("evaluate", sample / "blind", "--model", "baseline/random")
