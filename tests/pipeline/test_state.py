"""A build whose inputs move, or whose private state was lost."""

import shutil

import pandas as pd
import pytest

from gist_data.engine.calendar import last_busy_day
from gist_data.errors import GistError
from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.release.verify import checksums
from tests.support.commands import gist, refusal
from tests.support.projects import build


def test_an_input_that_changes_after_it_is_hashed_poisons_no_later_build(configure, log, tmp_path):
    leaving, config = tmp_path / "leaving.txt", configure(events={"exclude_users": "leaving.txt"})
    everyone = "\n".join(log["uid"].unique()[:50])
    leaving.write_text(everyone)
    with open_build(Project.open(config), Request()) as opened:
        opened.raw_inputs.hashed("excluded_users")
        leaving.write_text("")
        with pytest.raises(GistError, match="changed during the build"):
            opened.ensure("events")
    leaving.write_text(everyone)
    with open_build(Project.open(config), Request()) as opened:
        assert opened.summary("events")["users"] == log["uid"].nunique() - 50


@pytest.mark.slow
def test_a_build_with_nothing_to_do_still_says_how_many_opt_outs_matched(configure, log, tmp_path):
    (tmp_path / "leaving.txt").write_text(f"{log['uid'].iloc[0]}\nnobody\n")
    config = configure(events={"exclude_users": "leaving.txt"})
    build(config)
    result = gist("build", "-c", config, "--version", "1.0.0")
    assert ("2 ids listed, 1 matched" in result.out, "is up to date" in result.out) == (True, True)


def test_a_change_in_a_file_that_only_the_query_names_is_seen(configure, log, tmp_path):
    config = configure(events={"query": "from source where uid not in (select uid from read_csv('leaving'))"})
    for leavers in (5, 50):
        log[["uid"]].drop_duplicates().head(leavers).to_csv(tmp_path / "leaving", index=False)
        with open_build(Project.open(config), Request()) as opened:
            assert opened.summary("events")["users"] == log["uid"].nunique() - leavers


def test_clocks_that_run_ahead_do_not_move_the_window(configure, log, tmp_path):
    is_ahead = log["uid"].isin(log["uid"].unique()[:40])
    log.assign(ts=log["ts"].mask(is_ahead, log["ts"] + pd.DateOffset(years=10))).to_parquet(tmp_path / "log.parquet")
    result = gist("preview", "-c", configure(events={"path": "log.parquet"}), "--json")
    assert (result.json["window_start"], "up to 2036-05-29" in result.err) == ("2026-04-30", True)


@pytest.mark.parametrize(
    ("users", "last"),
    [
        ({day: 100 + 10 * day for day in range(400)}, 399),  # growth
        ({day: 400 - day // 3 for day in range(400)}, 399),  # decline
        (dict.fromkeys(range(60), 300) | dict.fromkeys(range(60, 70), 20), 59),  # clocks a few days ahead
        (dict.fromkeys(range(60), 300) | {9_000: 5_000}, 59),  # one date for all unknown ones
        ({0: 1, 50: 2, 90: 1}, 90),
    ],
)
def test_the_last_busy_day(users, last):
    assert last_busy_day(users, 30) == last


def test_a_lost_key_or_record_is_said_before_anything_is_replaced(built_config, monkeypatch):
    private = built_config.parent / ".gist"
    built_config.write_text(built_config.read_text() + 'taxonomy = {keep = "previous"}\n')
    shutil.rmtree(private / "records")
    assert "the record of 1.0.0 is lost" in refusal("taxonomy", "-c", built_config)
    monkeypatch.delenv("GIST_DATA_KEY")
    assert "The key that built 1.0.0 is lost" in refusal("taxonomy", "-c", built_config)
    assert not (private / "key").exists()


def test_a_moved_project_with_deleted_shards_gives_the_same_release(built_config, release):
    for folder in (".gist/work/clips/events", "releases"):
        shutil.rmtree(built_config.parent / folder)
    assert checksums(build(built_config)) == checksums(release)


@pytest.mark.parametrize(
    ("path", "kept_bytes", "remedy"),
    [
        ("work/clips/warehouse.duckdb", 100, "--fresh"),
        ("work/clips/warehouse.duckdb", 300_000, "--fresh"),
        ("work/clips/events/00000.parquet", 100, "--fresh"),
        ("dagster/history/runs.db", 5_000, ".gist/dagster"),
    ],
)
def test_a_damaged_file_gives_the_remedy(built_config, path, kept_bytes, remedy):
    damaged = built_config.parent / ".gist" / path
    damaged.write_bytes(damaged.read_bytes()[:kept_bytes])
    assert remedy in refusal("build", "-c", built_config, "--version", "2.0.0")
