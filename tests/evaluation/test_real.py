"""`evaluate --real`. The truth is the platform's raw log, which the tests read for themselves."""

import hashlib
import json
import os
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gist_data
from gist_data import GistError
from gist_data.api.real import real_histories
from gist_data.api.real_request import Real
from gist_data.api.scoring import score_models
from gist_data.evaluation.boards.both_ways import BothWays
from gist_data.evaluation.boards.pairs import Comparison
from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.stored.real import remove_departed
from gist_data.release.read import Release
from gist_data.storage.cache import Cache
from gist_data.storage.files import file_digest
from gist_data.storage.keys import load_key
from gist_data.text.embeddings import _key
from tests.support.chat_server import topic_profiler
from tests.support.commands import ROOT, gist, refusal
from tests.support.projects import write_config

RELEASE = Path("releases/clips/1.0.0")
PRIVATE = Path(".gist/real")
REAL = {"real": "gist.toml", "n": 20}


@pytest.fixture
def project(built_config, monkeypatch):
    monkeypatch.chdir(built_config.parent)
    return built_config.parent


def public_files():
    paths = (path for path in Path().rglob("*") if path.is_file() and path.parts[0] != ".gist")
    return {path: file_digest(path) for path in paths}


def charged_files():
    return {path: file_digest(path) for pattern in ("ledger.json", "fits/*") for path in Path(".gist").glob(pattern)}


def has_vector(folder, text):
    return any(Cache(path).get([_key(text)]) for path in Path(folder).glob("vectors-*.db"))


def change_config(**changes):
    write_config(Path("gist.toml"), tomllib.loads(Path("gist.toml").read_text()), **changes)


def histories_seen(**options):
    seen = []
    gist_data.evaluate(RELEASE, lambda events: seen.append(events) or [], name="spy", **REAL | options)
    return seen


def owner_of(events, log):
    """The one user whose rows in the raw log have all these items at these times."""
    rows = pd.DataFrame({"video_id": [e.item_id for e in events], "ts": [e.time.replace(tzinfo=None) for e in events]})
    found = rows.merge(log.astype({"video_id": str}))
    [user] = found["uid"].value_counts().loc[lambda counts: counts >= len(rows)].index
    return user


def test_a_function_sees_control_users_own_events_and_nothing_leaves_the_private_folder(project, log):
    change_config(panels={"control": 0.5})  # the release's own control counts
    before = public_files()
    seen = histories_seen(n=None, split="all")
    assert all([event.time for event in events] == sorted(event.time for event in events) for events in seen)
    users = {owner_of(events, log) for events in seen[:10]}
    secret = load_key(project / ".gist/key").user_secret
    keys = {int(hashlib.sha256(f"{secret}{user}".encode()).hexdigest()[:15], 16) for user in users}
    assert len(keys) == 10
    assert max(keys) < 0.2 * 2**60
    assert len(seen) < 0.25 * log["uid"].nunique()

    assert public_files() == before
    assert not list(PRIVATE.glob(".histories*"))
    stored = "".join(path.read_text(errors="replace") for path in PRIVATE.rglob("*.*") if path.is_file())
    assert not any(user in stored for user in users)


def test_any_task_opens_real_histories_and_their_vectors_stay_private(project, readers):
    PRIVATE.mkdir()
    (left_by_a_killed_run := PRIVATE / ".histories-1").mkdir()
    left_by_a_killed_run.with_suffix(".lock").touch()
    with real_histories(RELEASE, Path("gist.toml"), Settings(), private=PRIVATE, results=Path("results")) as folder:
        assert gist_data.evaluate(folder, readers.right, task="probes", n=3, results=PRIVATE)["score"] == 1
        from_release(Release.open(folder)).catalogue.embedder.store([name := "said of a real user"], np.ones((1, 384)))
    assert (has_vector(PRIVATE, name), has_vector(os.environ["GIST_DATA_CACHE"], name)) == (True, False)
    assert not left_by_a_killed_run.exists()


def test_nothing_is_sent_without_the_flag_and_with_it_the_prompt_is_the_releases(project, serve, topic_of_text, log):
    server = serve(topic_profiler(topic_of_text))
    command = ("evaluate", RELEASE, "--real", "-n", 3)
    model = ("--model", "m", "--base-url", server.url)
    judge = ("--model", "baseline/random", "--judge", "j", "--judge-base-url", server.url)
    for options in (model, judge, (*judge, "--protocol", "judged"), (*model, "--task", "future")):
        assert "--send-real-histories" in refusal(*command, *options)
    with pytest.raises(GistError, match="send-real-histories"):
        gist_data.evaluate(RELEASE, "m", base_url=server.url, send_real_histories="no", **REAL)
    for options, fix in {
        ("--out", "base.json"): "Remove --out",
        ("--split", "train"): "no splits",
        ("--predictions", "gist.toml"): "A file cannot answer",
        ("-c", ROOT / "tests/fixtures/v1/gist.toml"): "has no record of clips 1.0.0",
    }.items():
        assert fix in refusal(*command, *model, "--send-real-histories", *options)
    assert "belong to --real" in refusal("evaluate", RELEASE, *model, "--send-real-histories")
    assert (server.requests, Path("results").exists(), PRIVATE.exists()) == ([], False, False)

    [real] = gist(*command, *model, "--send-real-histories", "--json").json["models"]
    assert not any(user in request.prompt for request in server.requests for user in log["uid"].unique())
    [synthetic] = gist("evaluate", RELEASE, "-n", 3, *model, "--json").json["models"]
    assert real["settings"] == synthetic["settings"]


def test_a_user_who_opts_out_is_no_longer_asked_about_or_stored(project, log):
    user = owner_of(histories_seen(n=3)[0], log)
    history_ids = pd.read_parquet(PRIVATE / "scores.parquet")["user_id"].tolist()
    assert remove_departed(PRIVATE, Release.open(RELEASE).content_id, history_ids, "a list of other users") == []
    assert remove_departed(PRIVATE, "a release with another window", [], "a list of other users") == []

    [run_file] = PRIVATE.glob("runs/*.json")
    for draft_of_a_crash in (PRIVATE / ".scores.parquet.0.tmp", run_file.with_name(f".{run_file.name}.0.tmp")):
        draft_of_a_crash.write_text(history_ids[0])
    Path("opt_outs.txt").write_text(f"{user.upper()}\n")
    change_config(events={"exclude_users": "opt_outs.txt"})
    assert user not in {owner_of(events, log) for events in histories_seen(n=3)}
    assert not any(history_ids[0].encode() in path.read_bytes() for path in PRIVATE.rglob("*") if path.is_file())


def test_judged_keeps_items_with_no_label_but_none_that_is_excluded(project, platform):
    excluded = platform.videos["category"].dropna().iloc[0]
    change_config(privacy={"exclude_categories": [excluded]})
    seen = histories_seen(protocol="judged", judge=lambda names, texts: [[] for _ in names])
    videos = platform.videos[platform.videos["caption"].isin([event.text for events in seen for event in events])]
    assert videos["category"].isna().any()
    assert excluded not in set(videos["category"])


def test_two_models_run_both_ways_stand_side_by_side_in_private(project, readers):
    def overfitted(events):
        """It does well only on the release, whose items have numbers for ids."""
        return readers.right(events) if events[0].item_id.isdigit() else []

    models = {reader.__name__: reader for reader in (readers.right, readers.misses_every_second, overfitted)}
    scored = score_models(RELEASE, models, Settings(n=20), Path("results"), real=Real(Path("gist.toml")))
    assert scored.rows[0].score > 0.99
    score_models(RELEASE, models, Settings(n=20), Path("elsewhere"))

    [board] = json.loads((PRIVATE / "leaderboard.json").read_text())["boards"]
    assert {(pair["first"], pair["second"]): pair["verdict"] for pair in board["both_ways"]} == {
        ("right", "misses_every_second"): "right",
        ("right", "overfitted"): "missed",
        ("misses_every_second", "overfitted"): "wrong",
    }
    assert "The release ranked them wrongly" in (PRIVATE / "leaderboard.html").read_text()
    comparison = gist("compare", PRIVATE, "right", "misses_every_second", status=1).out
    assert ("Worse" in comparison, "The release ranked them rightly" in comparison) == (True, True)
    assert "real users" not in Path("elsewhere/leaderboard.html").read_text()


def test_no_verdict_is_given_on_the_release_where_real_users_cannot_tell():
    unsure, sure = (Comparison("a", "b", 9, 0.1, [low, 0.2], low > 0) for low in (-0.1, 0.05))
    assert BothWays(real=unsure, release=sure).verdict == "undecided"


def test_in_an_older_project_a_changed_log_spends_no_budget_and_asks_no_labeller(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/fixtures/v2/guarantee", tmp_path / "project"))
    Path("private").rename(".gist")
    assert "Restore that key" in refusal("evaluate", "releases/tiny/1.0.0", "--real", "--model", "baseline/all")
    monkeypatch.delenv("GIST_DATA_KEY")
    pd.read_csv("log.csv.gz").iloc[5:].to_csv("log.csv.gz", index=False)
    before = charged_files()
    row = gist_data.evaluate("releases/tiny/1.0.0", lambda events: [], real="gist.toml")
    assert row["histories"] > 5
    assert charged_files() == before
    assert list(row["segments"]) == ["BR", "JP"]
