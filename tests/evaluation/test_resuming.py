"""Stored replies resume an unfinished run, and never stand in for today's model."""

import json
import signal
import threading

import pytest

import gist_data
from gist_data.evaluation.boards import publish
from tests.support.chat_server import Refusal, completion, topic_profiler
from tests.support.commands import gist, start, wait_until

HISTORIES = 8


@pytest.fixture
def server(serve, topic_of_text):
    """Its `version` v1 is right and any other finds nothing. It fails the requests whose numbers are in `failing`."""
    good = topic_profiler(topic_of_text)

    def script(request):
        if len(server.requests) in server.failing:
            return Refusal(400, "not now")
        answer = good(request) if server.version == "v1" else {"interests": []}
        return completion(json.dumps(answer), model=server.version)

    server = serve(script)
    server.version, server.failing = "v1", ()
    return server


@pytest.fixture
def evaluate(release, server, tmp_path):
    def run(**settings):
        settings = {"n": HISTORIES, "chunk_size": 5_000, "concurrency": 1, **settings}
        return gist_data.evaluate(release, "m", base_url=server.url, results=tmp_path, **settings)

    return run


def test_a_finished_run_asks_afresh_and_the_gate_shows_that_the_model_changed(evaluate, server, tmp_path):
    main = evaluate(name="main", prices={"*": (1, 2)})
    server.version = "v2"
    candidate = evaluate(name="candidate", prices={"*": (1, 2)})
    assert (main["score"] > 0.5, candidate["score"], len(server.requests)) == (True, 0, 2 * HISTORIES)
    assert (main["usage"]["reported_models"], candidate["usage"]["reported_models"]) == ({"v1": 8}, {"v2": 8})

    comparison = gist_data.compare(tmp_path, "main", "candidate")
    assert "The model behind `m` differs: `v1` (8 of 8 replies) in `main`, and `v2`" in comparison["markdown"]
    assert "The model behind m differs" in gist("leaderboard", tmp_path).out
    assert comparison["differences"] == pytest.approx(
        {
            "score": -main["score"],
            "precision": -main["ig_precision"],
            "recall": -main["ig_recall"],
            "cost": candidate["usage"]["cost"] - main["usage"]["cost"],
            "tokens": candidate["usage"]["output_tokens"] - main["usage"]["output_tokens"],
            "latency": candidate["usage"]["latency"] - main["usage"]["latency"],
        }
    )
    assert f"| Recall | {main['ig_recall']:.3f} | 0.000 | -{main['ig_recall']:.3f} |" in comparison["markdown"]

    again = evaluate(name="main", reuse_replies=True)
    assert (again["score"], again["usage"]["requests"]) == (main["score"], 0)
    assert again["usage"]["latency"] == main["usage"]["latency"] > 0
    assert evaluate(name="other", reuse_replies=True, n=HISTORIES + 1)["usage"]["requests"] == 1
    assert evaluate(name="main")["score"] == 0


def test_only_an_unfinished_run_of_the_same_name_is_resumed(evaluate, server):
    evaluate(name="mine")
    server.failing = [HISTORIES + 3]
    assert evaluate(name="mine")["errors"] == 1
    assert evaluate(name="other")["usage"]["requests"] == HISTORIES
    assert [evaluate(name="mine")["usage"]["requests"] for _ in range(2)] == [1, HISTORIES]


def test_a_run_that_resumes_on_another_model_drops_the_old_ones_replies(evaluate, server, capsys):
    server.failing = [1]
    evaluate()
    server.version = "v2"
    row = evaluate()
    assert (row["score"], row["usage"]["reported_models"], len(server.requests)) == (0, {"v2": 8}, 2 * HISTORIES)
    assert "changed from v1 to v2" in capsys.readouterr().err


def test_a_model_that_changes_within_a_run_is_shown(release, serve, tmp_path):
    server = serve(lambda request: completion("[]", model="old" if len(server.requests) <= 2 else "new"))
    options = ("--base-url", server.url, "-n", 3, "--chunk-size", 5_000, "--concurrency", 1, "--results", tmp_path)
    shown = gist("evaluate", release, "--model", "m", *options).out
    assert "The model changed within m (chunk_size 5000): old (2 of 3 replies) and new (1 of 3 replies)." in shown


@pytest.mark.slow
def test_ctrl_c_ends_a_run_while_requests_hang_and_keeps_what_has_arrived(release, serve, tmp_path):
    released, numbers = threading.Event(), iter(range(1_000))

    def script(request):
        number = next(numbers)
        if number == 3:
            return Refusal(429, headers={"Retry-After": "500"})
        return (number < 3 or released.wait(500)) and "[]"

    server = serve(script)
    command = ("evaluate", release, "--model", "m", "--base-url", server.url, "-n", HISTORIES, "--chunk-size", 5_000)
    command += ("--concurrency", 3, "--results", tmp_path)
    process = start(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))  # a shell's & ignores it
    try:
        wait_until(lambda: len(server.requests) == 6)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=120)  # nothing but the signal can end its requests
    finally:
        process.kill()
        released.set()
    assert (process.returncode, "Traceback" in said, "replies so far are stored" in said) == (130, False, True)
    assert gist(*command, "--json").json["models"][0]["usage"]["requests"] == HISTORIES - 3


def test_two_runs_that_finish_together_both_reach_the_leaderboard(release, tmp_path, monkeypatch):
    def evaluate(model):
        gist_data.evaluate(release, model, n=3, results=tmp_path)

    second, read_boards = threading.Thread(target=evaluate, args=["baseline/popular"]), publish.boards_of

    def overtaken(results, derived):
        """The second run gets its chance after the first has read the folder, and before it has written."""
        boards = read_boards(results, derived)
        if second.ident is None:
            second.start()
            second.join(1)
        return boards

    monkeypatch.setattr(publish, "boards_of", overtaken)
    evaluate("baseline/random")
    second.join()
    [board] = json.loads((tmp_path / "leaderboard.json").read_text())["boards"]
    assert {row["model"] for row in board["models"]} == {"baseline/random", "baseline/popular"}
