"""`evaluate --real`. The truth is the platform's raw log, which the tests read for themselves."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import gist_data
from gist_data import GistError
from gist_data.evaluation.boards.both_ways import BothWays
from gist_data.evaluation.boards.pairs import Comparison
from gist_data.storage.cache import Cache
from gist_data.storage.files import file_digest
from gist_data.text.embeddings import _key
from tests.support.chat_server import topic_profiler
from tests.support.commands import ROOT, gist, refusal
from tests.support.projects import warehouse_of, write_config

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


def test_a_function_sees_control_users_own_events_and_nothing_leaves_the_private_folder(project, log, readers):
    before = public_files()
    change_config(panels={"control": 0.5}, window={"days": 7})  # the release's own settings count
    before[Path("gist.toml")] = file_digest(Path("gist.toml"))
    seen = histories_seen()
    assert all([event.time for event in events] == sorted(event.time for event in events) for events in seen)
    assert max((events[-1].time - events[0].time).days for events in seen) > 7
    users = {owner_of(events, log) for events in seen}
    assert len(users) == REAL["n"]
    with warehouse_of(project / "gist.toml") as warehouse:
        [(control, everyone)] = warehouse.sql("select count_if(panel = 'control'), count(*) from panels").fetchall()
    assert len(histories_seen(n=None, split="all")) <= control < 0.3 * everyone

    assert gist_data.evaluate(RELEASE, readers.right, **REAL)["score"] > 0.99
    assert gist_data.evaluate(RELEASE, readers.right, task="probes", **REAL | {"n": 3})["score"] == 1
    assert public_files() == before
    assert not list(PRIVATE.glob(".histories*"))
    stored = "".join(path.read_text(errors="replace") for path in PRIVATE.rglob("*.*") if path.is_file())
    assert not any(user in stored for user in users)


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
    leaving = histories_seen()[0]
    user = owner_of(leaving, log)
    Path("opt_outs.txt").write_text("somebody else\n")
    change_config(events={"exclude_users": "opt_outs.txt"})
    gist_data.evaluate(RELEASE, lambda _: [], name="earlier", **REAL)
    [board] = gist("leaderboard", PRIVATE, "--json").json["boards"]
    assert len(board["models"]) == 2
    history_id = pd.read_parquet(PRIVATE / "scores.parquet")["user_id"][0]

    Path("opt_outs.txt").write_text(f"{user.upper()}\n")
    assert user not in {owner_of(events, log) for events in histories_seen()}
    assert not any(history_id.encode() in path.read_bytes() for path in PRIVATE.rglob("*") if path.is_file())


def test_judged_keeps_items_with_no_label_but_none_that_is_excluded(project, platform, topic_of_text):
    excluded = platform.videos["category"].dropna().iloc[0]
    change_config(privacy={"exclude_categories": [excluded]})
    seen = histories_seen(protocol="judged", judge=lambda names, texts: [[] for _ in names])
    videos = platform.videos[platform.videos["caption"].isin([event.text for events in seen for event in events])]
    assert videos["category"].isna().any()
    assert excluded not in set(videos["category"])


def test_two_models_run_both_ways_stand_side_by_side_in_private(project, readers):
    def in_words_of_its_own(events):
        """It does well only on the release, whose items have numbers for ids."""
        return readers.right(events) if events[0].item_id.isdigit() else [gist_data.Interest(name)]

    name = "said of a real user"
    for reader in (readers.right, readers.misses_every_second):
        gist_data.evaluate(RELEASE, reader, **REAL)
    gist_data.evaluate(RELEASE, in_words_of_its_own, **REAL)
    assert (has_vector(PRIVATE, name), has_vector(os.environ["GIST_DATA_CACHE"], name)) == (True, False)
    for reader in (readers.right, readers.misses_every_second, in_words_of_its_own):
        gist_data.evaluate(RELEASE, reader, n=20, results="elsewhere")

    [board] = json.loads((PRIVATE / "leaderboard.json").read_text())["boards"]
    assert {(pair["first"], pair["second"]): pair["verdict"] for pair in board["both_ways"]} == {
        ("right", "misses_every_second"): "right",
        ("right", "in_words_of_its_own"): "missed",
        ("misses_every_second", "in_words_of_its_own"): "wrong",
    }
    assert "The release ranked them wrongly" in (PRIVATE / "leaderboard.html").read_text()
    comparison = gist("compare", PRIVATE, "right", "misses_every_second", status=1).out
    assert ("Worse" in comparison, "The release ranked them rightly" in comparison) == (True, True)
    assert "real users" not in Path("elsewhere/leaderboard.html").read_text()


def test_no_verdict_is_given_on_the_release_where_real_users_cannot_tell():
    unsure, sure = (Comparison("a", "b", 9, 0.1, [low, 0.2], low > 0) for low in (-0.1, 0.05))
    assert BothWays(real=unsure, release=sure).verdict == "undecided"


@pytest.mark.parametrize("sample", ["v1", "v2/guarantee"])
def test_older_projects_open_and_a_changed_log_spends_no_budget_and_asks_no_labeller(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/fixtures" / sample, tmp_path / "project"))
    Path("private").rename(".gist")
    command = ("evaluate", "releases/tiny/1.0.0", "--real", "--model", "baseline/keywords", "--json")
    assert "Restore that key" in refusal(*command)
    monkeypatch.delenv("GIST_DATA_KEY")
    pd.read_csv("log.csv.gz").iloc[5:].to_csv("log.csv.gz", index=False)
    before = charged_files()
    [row] = gist(*command).json["models"]
    assert row["histories"] > 5
    assert charged_files() == before
    assert list(row.get("segments", ())) == (["BR", "JP"] if "guarantee" in sample else [])
