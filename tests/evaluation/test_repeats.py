"""A model that differs from itself."""

import itertools
from collections import Counter
from statistics import fmean

import numpy as np
import pytest

import gist_data
from gist_data.evaluation.repeats import Repeats
from tests.support.chat_server import Refusal, topic_profiler
from tests.support.commands import gist

HISTORIES = 8


def test_each_repeat_is_a_request_of_its_own_and_resumes(release, serve, topic_of_text, tmp_path):
    right, seen = topic_profiler(topic_of_text), Counter()

    def model(request):
        seen[request.prompt] += 1
        if len(server.requests) == 3 * HISTORIES:
            return Refusal(400, "content_filter", code="content_filter")
        return {"interests": []} if seen[request.prompt] == 2 else right(request)

    server = serve(model)
    command = ("evaluate", release, "--model", "m", "--model", "baseline/random", "--base-url", server.url)
    command += ("-n", HISTORIES, "--repeats", 3, "--concurrency", 1, "--results", tmp_path, "--json")
    assert gist(*command, "--dry-run").json["models"][0]["requests"] == 3 * HISTORIES
    assert gist(*command, status=1).json["models"][0]["refused"] == 1
    row, baseline = gist(*command).json["models"]
    assert len(server.requests) == 3 * HISTORIES + 1

    first, second, third = row["repeats"]["scores"]
    assert first == third > 0.5 > second
    assert row["score"] == pytest.approx(fmean([first, second, third]))
    assert row["ig_precision"] <= 2 / 3
    assert (row["histories"], row["replies"], "repeats" in baseline) == (HISTORIES, 3 * HISTORIES, False)
    assert "spread in a history" in gist("leaderboard", tmp_path).out
    history = gist_data.compare(tmp_path, "baseline/random", "m")["moved"][-1]["history"]
    explained = gist("explain", tmp_path, "--model", "m", "--history", history, "--json").json
    assert explained["score"] == pytest.approx(fmean(explained["repeats"]))


def test_a_shift_of_whole_repeats_widens_the_intervals_and_holds_the_gate(release, readers, tmp_path):
    options = {"split": "all", "results": tmp_path}
    steady = gist_data.evaluate(release, readers.right, name="steady", repeats=2, **options)
    assert (steady["repeats"]["spread"], steady["repeats"]["reach"]) == (0, 0)
    calls = itertools.count()

    def shifting(events):
        return readers.right(events) if next(calls) < steady["histories"] else readers.right(events)[:2]

    row = gist_data.evaluate(release, shifting, repeats=2, **options)
    low, high = row["score_interval"]
    assert low < min(row["repeats"]["scores"]) < max(row["repeats"]["scores"]) <= high
    comparison = gist_data.compare(tmp_path, "shifting", "steady")
    assert (comparison["difference"] > 0.05, comparison["verdict"]) == (True, "inconclusive")
    assert "more --repeats" in comparison["markdown"]


@pytest.mark.parametrize("task", ["probes", "future"])
def test_a_steady_function_scores_the_same_with_repeats_in_any_task(release, readers, tmp_path, task):
    def repeat(events):
        return gist_data.Ranking(event.item_id for event in events)

    function, options = readers.right if task == "probes" else repeat, {"task": task, "n": 4, "results": tmp_path}
    once, twice = (gist_data.evaluate(release, function, repeats=count, **options) for count in (1, 2))
    assert (twice["score"], twice["score_interval"], twice["histories"]) == (once["score"], once["score_interval"], 4)
    assert twice["usage"]["requests"] == 2 * once["usage"]["requests"]


def test_noise_on_single_histories_is_seldom_taken_for_a_shift_and_a_true_one_is_covered():
    rng = np.random.default_rng(0)

    def repeats(shift):
        scores = rng.random(200) + rng.normal(0, 0.2, (3, 200))
        shifts = rng.normal(0, shift, (3, 1))
        return Repeats([], scores + shifts), abs(shifts.mean())

    assert fmean(repeats(0)[0].reach > 0 for _ in range(1_000)) < 0.025
    assert fmean(error <= shifted.reach for shifted, error in (repeats(0.3) for _ in range(1_000))) > 0.92
