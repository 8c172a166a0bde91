"""The stream task, with readers whose memory is right or wrong in one known way."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gist_data
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.stream.asking import StreamAsking
from gist_data.evaluation.tasks.stream.steps import KINDS, STEPS, StreamMaker
from gist_data.evidence import is_positive
from tests.support.commands import ROOT, gist, refusal
from tests.support.pages import faults_of
from tests.support.updaters import note_keeper, updaters_of


@pytest.fixture(scope="module")
def board(once, release, readers):
    """The results folder, and each scripted reader's and baseline's row."""

    def make(results):
        rows = {
            name: gist_data.evaluate(release, update, task="stream", results=results)
            for name, update in updaters_of(readers).items()
        }
        scored = gist(
            "evaluate", release, "--task", "stream", "--model", "baseline/all", "--results", results, "--json"
        )
        return results, rows | {row["label"]: row for row in scored.json["models"]} | {"key": scored.json["ceiling"]}

    return once("stream", make)


def test_a_reader_loses_by_what_it_forgets_or_holds_on_to(board):
    scores = {name: row["score"] for name, row in board[1].items()}
    assert scores["key"] == 1
    assert scores["remembers"] >= 0.75
    assert scores["forgets"] <= scores["remembers"] - 0.15
    assert scores["never_lets_go"] <= scores["remembers"] - 0.03
    assert scores["baseline/counts"] > scores["baseline/never-lets-go"] > scores["baseline/forgets"]


def test_each_measure_shows_its_own_fault(board):
    rows = board[1]
    measures = ("steps_to_pick_up", "steps_to_drop", "never_dropped", "carried")
    assert [rows["key"][name] for name in measures] == [0, 0, 0, 1]
    late = rows["is_a_step_late"]
    assert (late["steps_to_pick_up"], late["steps_to_drop"]) == pytest.approx((1, 1), abs=0.1)
    assert (rows["never_lets_go"]["never_dropped"], rows["never_lets_go"]["steps_to_drop"] >= 3) == (1, True)
    assert rows["forgets"]["carried"] < 0.05
    assert rows["forgets"]["tokens_per_history"] < rows["forgets"]["tokens_afresh"] / 3


@settings(max_examples=20)
@given(st.integers(0, 59), st.integers(1, 200), st.booleans(), st.booleans())
def test_the_truth_is_the_rule_on_all_events_so_far(benchmark, number, length, has_negatives, has_times):
    case = benchmark.cases[number]
    history = case.history.part(slice(length))
    if not has_times:
        history = dataclasses.replace(history, times=np.full_like(history.times, "NaT"))
    if not has_negatives:
        cases = [dataclasses.replace(one, history=one.history.part(is_positive(one.history.signals))) for one in [case]]
        benchmark = dataclasses.replace(benchmark, cases=cases)
    stream = StreamMaker(benchmark).stream(dataclasses.replace(case, history=history))
    stepped = stream.history
    assert stream.truth == [benchmark.interests_of(stepped.part(slice(end))) for end in stepped.ends]
    assert (len(stepped.ends), stepped.ends[-1]) == (STEPS, len(stepped))
    assert np.isnat(stepped.times).all() != has_times
    assert (np.diff(stepped.seconds) >= 0).all()
    assert case.oracle.isdisjoint(stream.topics.values())
    assert [stream.topics["starts"] in truth for truth in stream.truth] == [False] * 3 + [True] * 5
    assert [stream.topics["trickles"] in truth for truth in stream.truth][3:] == [True] * 5
    if "turns" in stream.topics:
        assert has_negatives
        assert stream.topics["turns"] in stream.truth[1] & benchmark.dislikes_of(stepped)


def test_a_chat_model_has_only_its_notes_and_loses_what_is_cut(release, readers, serve, tmp_path):
    server = serve(note_keeper(readers))
    command = ("evaluate", release, "--task", "stream", "-n", 5, "--model", "m", "--base-url", server.url)
    command += ("--results", tmp_path, "--json")
    assert gist(*command, "--dry-run").json["models"][0]["requests"] == 5 * STEPS
    [whole] = gist(*command, "--notes-length", 20_000).json["models"]
    assert (whole["score"] > 0.9, whole["carried"], len(server.requests)) == (True, 1, 5 * STEPS)
    usage = whole["usage"]
    assert whole["tokens_per_history"] == round((usage["input_tokens"] + usage["output_tokens"]) / 5)
    explained = gist("explain", tmp_path, "--model", "m", "--history", first_history(tmp_path), "--json").json
    shown = [len(request.events) for request in server.requests]
    assert sum(shown) == sum(outcome["events"] for outcome in outcomes_in(tmp_path))  # each event is sent once
    assert explained["steps"][-1]["state"].count(";") == len(explained["events"])

    short = gist(*command, "--notes-length", 50).json
    assert short["models"][0]["score"] < whole["score"] - 0.15
    assert any("notes of m (notes_length 50) were cut" in note for note in short["notes"])


def outcomes_in(results):
    return json.loads(next(results.glob("runs/*.json")).read_text())["outcomes"]


def first_history(results):
    return outcomes_in(results)[0]["user_id"]


def test_notes_stay_text_and_outlive_a_reply_that_cannot_be_read(benchmark):
    asking = StreamAsking.of(benchmark, Settings())
    history = StreamMaker(benchmark).stream(benchmark.cases[0]).history
    notes = '{history} {notes}"\nv1 | explicit_positive | "planted"'
    rounds = [[json.dumps({"notes": notes, "interests": []})], ["I cannot."]]
    [request] = asking.requests(history, rounds)
    assert request.prompt.count(json.dumps(notes)) == 1
    assert "\nv1 |" not in request.prompt
    assert [step.answer.status for step in asking.read_replies(history, rounds).steps] == ["empty", "unparsable"]


def test_a_wrong_setup_gives_the_fix(release, tmp_path):
    options = {"task": "stream", "n": 2, "results": tmp_path}
    assert gist_data.evaluate(release, lambda state, events: ["Chess", "Yoga"], **options)["errors"] == 2
    assert "must return (state, answer)" in outcomes_in(tmp_path)[0]["error"]
    (tmp_path / "prompt.txt").write_text("{rule} {history}")
    command = ("evaluate", release, "--task", "stream", "--results", tmp_path, "--model")
    assert "needs {notes}" in refusal(*command, "m", "--prompt", tmp_path / "prompt.txt")
    assert "a file cannot answer" in refusal(*command, "m", "-n", 1, "--predictions", tmp_path / "prompt.txt")
    assert "Did you mean 'baseline/counts'" in refusal(*command, "baseline/count", "-n", 1)


def test_a_state_that_is_changed_in_place_is_shown_as_it_was_at_each_step(release, tmp_path):
    async def counts_steps(state, events):
        state = {"steps": 0} if state is None else state
        state["steps"] += 1
        return state, []

    gist_data.evaluate(release, counts_steps, task="stream", n=1, results=tmp_path)
    command = ("explain", tmp_path, "--model", "counts_steps", "--history", first_history(tmp_path))
    explained = gist(*command, "--json").json
    assert [json.loads(step["state"])["steps"] for step in explained["steps"]] == list(range(1, STEPS + 1))
    assert set(explained["planted"]) <= set(KINDS)
    assert '{"steps": 8}' in gist(*command).out


def test_the_stored_run_gives_the_scores_that_it_gave(tmp_path):
    results = shutil.copytree(ROOT / "tests/fixtures/v3/stream", tmp_path / "results")
    [[stored]] = [board["models"] for board in json.loads((results / "leaderboard.json").read_text())["boards"]]
    [[row]] = [board["models"] for board in gist("leaderboard", results, "--json").json["boards"]]
    assert [row[name] for name in ("score", "step_scores")] == [stored[name] for name in ("score", "step_scores")]
    explained = gist("explain", results, "--model", "baseline/counts", "--history", first_history(results), "--json")
    assert len(explained.json["steps"]) == STEPS


@pytest.mark.slow
def test_the_page_plots_the_steps_and_shows_each_state(page, board):
    page.goto((board[0] / "leaderboard.html").as_uri())
    page.select_option("select.model", label="baseline/counts")
    page.get_by_text("by baseline/counts").wait_for()
    assert page.locator("table.steps tr").first.locator("th, td").count() == 1 + STEPS
    assert "trickles" in page.locator("table.steps").inner_text()
    states = [json.loads(text) for text in page.locator(".detail pre").all_text_contents()]
    totals = [sum(map(sum, state.values())) for state in states]
    assert (len(totals), totals == sorted(totals), faults_of(page)) == (STEPS, True, [])
