import errno
import re

import pytest

from gist_data.config import load_config
from gist_data.pipeline.publishing import publish
from gist_data.synthesis.windows import EPOCH, logged_share
from tests.support.commands import refusal
from tests.support.projects import NO_COLUMN, build


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"events": {"path": "empty.csv"}}, "The log is empty"),
        ({"events": {"path": "header.csv"}}, "The log is empty"),
        ({"events": {"path": "nowhere/*.csv"}}, "No file is at"),
        ({"events": {"user": "uuid"}}, "Did you mean 'uid'?"),
        ({"signals": {"explicit_positive": "likd"}}, "no column 'likd'. Did you mean 'liked'?"),
        ({"signals": {"explicit_positive": "watch_ms >"}}, "signals.explicit_positive"),
        ({"items": {"path": "others.csv", **NO_COLUMN}}, "do not join"),
        ({"cohorts": {"min_events": 900}}, "too small for a release: it cannot fill one cohort"),
        ({"cohorts": {"min_users": 9}}, "cohorts.min_users"),
        ({"cohorts": {"min_user": 12}}, "Did you mean 'min_users'?"),
        ({"privacy": {"exclude_categories": ["Astrology"]}}, "no category of this build"),
        ({"items": {"category": None}}, "items.parent names the parents of items.category"),
        ({"items": NO_COLUMN, "taxonomy": {"label_items": 9}}, "Add [taxonomy.llm]"),
        ({"engine": {"memory": "1MB"}}, "engine.memory"),
        ({"format_version": 99}, "Upgrade gist-data"),
    ],
)
def test_bad_input_gets_one_message_and_no_release(configure, tmp_path, changes, words):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "header.csv").write_text("uid,video_id,ts,watch_ms,duration_ms,liked,shared,reported\n")
    (tmp_path / "others.csv").write_text("video_id,caption\nx1,A cat sleeps.\n")
    assert words in refusal("build", "-c", configure(**changes), "--version", "1.0.0")
    assert not (tmp_path / "releases").exists()


def test_a_version_cannot_name_another_folder(configure):
    assert "is no version" in refusal("build", "-c", configure(), "--version", "../1.0.0")


def test_a_short_key_is_refused(configure, monkeypatch):
    monkeypatch.setenv("GIST_DATA_KEY", "short")
    assert "fewer than 32 characters" in refusal("build", "-c", configure(), "--version", "1.0.0")


@pytest.mark.slow
def test_a_full_disk_gets_a_message_and_loses_nothing(built_config, monkeypatch):
    def full(folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(publish, "write_checksums", full)
        assert "The disk is full" in refusal("build", "-c", built_config, "--version", "2.0.0")
    assert not (built_config.parent / "releases/clips/2.0.0").exists()
    assert build(built_config, "2.0.0").is_dir()


@pytest.mark.slow
def test_a_window_that_the_log_does_not_fill_is_refused_until_the_config_accepts_it(configure):
    command = ("build", "-c", configure(), "--version", "1.0.0", "--window-start")
    assert "covers 0 of the 30 days" in refusal(*command, "2025-01-01")
    assert re.search(r"covers 10 of the 30 days.*window.min_logged_share = 0.33", refusal(*command, "2026-05-20"))
    release = build(configure(window={"start": "2026-05-20", "min_logged_share": 0.33}))
    assert "only part of the window" in (release / "README.md").read_text()


@pytest.mark.parametrize(
    ("days", "share"),
    [
        ({day: 100 for day in range(30) if day % 7 < 5}, 1),  # nobody works at the weekend
        (dict.fromkeys([0, 1, 27, 28, 29], 100), 5 / 30),
        (dict.fromkeys(range(30), 1) | dict.fromkeys(range(25, 30), 100), 5 / 30),  # late events, and wrong clocks
    ],
)
def test_gaps_and_stray_events_do_not_count_as_logged_days(configure, days, share):
    assert logged_share(days, load_config(configure()), EPOCH) == pytest.approx(share)
