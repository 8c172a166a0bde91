import io
import sys
import threading

import pytest
from rich.console import Console

from gist_data.display import progress
from gist_data.display.progress import hearing_warnings, thread_pool, warn
from gist_data.pipeline.build import open_build
from gist_data.pipeline.scheduler import Scheduler
from gist_data.pipeline.stages import STAGES
from gist_data.project.folders import Project
from gist_data.project.request import Request
from tests.support.commands import wait_until

UPSTREAM = {"log": (), "left": ("log",), "right": ("log",), "last": ("left", "right")}


def scheduler_of(**actions):
    started = []

    def run(name):
        for upstream in UPSTREAM[name]:
            scheduler.result(upstream)
        started.append(name)
        actions.get(name, lambda: None)()
        return name.upper()

    scheduler = Scheduler(run, UPSTREAM.get)
    return scheduler, started


def test_independent_stages_run_side_by_side_and_each_runs_once():
    both_running = threading.Barrier(2, timeout=60)
    scheduler, started = scheduler_of(left=both_running.wait, right=both_running.wait)
    scheduler.run_ahead(UPSTREAM)
    assert scheduler.result("last") == "LAST"
    scheduler.stop()
    assert (started[0], sorted(started[1:3]), started[3:]) == ("log", ["left", "right"], ["last"])


def test_a_stages_warnings_and_error_come_when_it_is_asked_for():
    def left():
        with thread_pool(1) as pool:
            pool.submit(warn, "of left")
        raise ValueError("left broke")

    scheduler, started = scheduler_of(left=left, right=lambda: warn("of right"))
    heard = []
    with hearing_warnings(heard.append):
        scheduler.run_ahead(UPSTREAM)
        scheduler.result("log")
        scheduler.wait_for("left", seconds=60)
        assert scheduler.result("right") == "RIGHT"
        assert heard == ["of right"]
        with pytest.raises(ValueError, match="left broke"):
            scheduler.result("left")
    scheduler.stop()
    assert heard == ["of right", "of left"]
    assert "last" not in started


def test_stopping_interrupts_a_stage_which_cleans_up_and_starts_no_other():
    cleaned = []

    def log():
        try:
            cleaned.append(False)
            wait_until(lambda: False)
        except KeyboardInterrupt:
            cleaned.append(True)
            raise

    scheduler, started = scheduler_of(log=log)
    scheduler.run_ahead(UPSTREAM)
    wait_until(lambda: cleaned)
    scheduler.stop()
    assert (cleaned, started) == ([False, True], ["log"])


def test_no_privacy_budget_is_spent_ahead_of_the_checks(configure):
    config = configure(privacy={"epsilon": 8}, window={"start": "2026-03-01"})
    with open_build(Project.open(config), Request()) as build:
        build.run_ahead(STAGES)
        wait_until(lambda: "panels" in build.computed and not build.scheduler._threads)
        assert "noisy_items" not in build.computed
        assert not build.protection.spending().charges


def test_no_llm_is_asked_ahead_of_the_checks(configure):
    llm = {"model": "m", "base_url": "http://127.0.0.1:1/v1"}
    config = Project.open(
        configure(taxonomy={"llm": llm}, items={"style": "hashtags", "llm": llm}, validity={"models": [llm]})
    ).config
    waiting = {name for name, stage in STAGES.items() if not stage.may_run_ahead(config)}
    assert waiting == {"noisy_items", "cohorts", "taxonomy", "item_pools", "validity"}


def test_progress_bars_that_overlap_give_the_output_back(monkeypatch):
    terminal = io.StringIO()
    monkeypatch.setattr(progress, "_console", Console(file=terminal, force_terminal=True))
    streams = sys.stdout, sys.stderr
    first, second = (progress.track(range(2), total=2, label=label) for label in ("First", "Second"))
    assert (next(first), next(second), list(first), list(second)) == (0, 0, [1], [1])
    assert (sys.stdout, sys.stderr) == streams
    assert "First" in terminal.getvalue() and "Second" not in terminal.getvalue()
