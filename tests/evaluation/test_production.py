"""Asking and reading as production does: a parser, an event template, and a matrix of prompts."""

import datetime
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gist_data
from gist_data import Event, Interest, Ranking
from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.event_template import EventTemplate
from gist_data.release.read import Release
from tests.support.commands import gist, refusal
from tests.support.modules import TINY_RELEASE, write_module

HISTORIES = 3
TIME = datetime.datetime(2026, 3, 1, 12, 30, tzinfo=datetime.UTC)
PARSER = """
    from gist_data import Interest

    def parse(reply):
        for line in reply.splitlines():
            name, ids = line.split(" <- ")
            yield Interest(name, ids.split())
"""

pytestmark = pytest.mark.usefixtures("working_folder")


def evaluate(server, *options, status=0):
    command = ("evaluate", TINY_RELEASE, "-n", HISTORIES, "--base-url", server.url, "--json")
    return gist(*command, *options, status=status)


def chess_lines(request):
    rows = map(json.loads, request.prompt.splitlines()[1:])
    return f"chess <- {' '.join(row['id'] for row in rows if 'chess' in row['title'] and 'positive' in row['did'])}"


@pytest.fixture
def production():
    write_module("shipped", PARSER)
    Path("prompt.txt").write_text("Activity:\n{history}")
    Path("system.txt").write_text("You profile users.")
    template = '{"id": "{item_id}", "did": "{signal}", "title": "{text}", "at": "{time}"}'
    files = ("--prompt", "prompt.txt", "--system", "system.txt")
    return ("--model", "m", *files, "--event-template", template, "--parser", "shipped:parse")


def test_the_request_is_productions_own_and_its_parser_reads_the_reply(serve, production):
    server = serve(chess_lines)
    [row] = evaluate(server, *production, "--concurrency", 1).json["models"]
    cases = [case for case in from_release(Release.open(TINY_RELEASE)).select("test") if case.oracle]
    lines = [
        json.dumps(
            {"id": item, "did": signal, "title": text, "at": time.isoformat(timespec="seconds")[:-6] + "Z"},
            ensure_ascii=False,
        )
        for item, text, signal, time in cases[0].history.events()
    ]
    assert server.requests[0].body["messages"] == [
        {"role": "system", "content": "You profile users."},
        {"role": "user", "content": "\n".join(["Activity:", *lines])},
    ]
    assert "response_format" not in server.requests[0].body

    def chess(events):
        return [Interest("chess", [e.item_id for e in events if "chess" in e.text and "positive" in e.signal])]

    assert row["score"] == gist_data.evaluate(TINY_RELEASE, chess, n=HISTORIES)["score"] > 0
    explained = gist("explain", "results", "--model", "m", "--history", cases[0].history.id, "--json").json
    assert explained["replies"][0].startswith("chess <- ")

    server.requests.clear()
    [in_parts] = evaluate(server, *production, "--chunk-size", 5).json["models"]
    assert in_parts["score"] == row["score"]
    assert len(server.requests) > HISTORIES
    assert all(request.prompt.startswith("Activity:\n{") for request in server.requests)


def test_a_reply_that_the_parser_cannot_read_scores_0_and_a_mended_parser_costs_nothing(serve, production):
    server = serve(lambda request: chess_lines(request).replace("<-", "from"))
    failed = evaluate(server, *production, status=1)
    assert (failed.json["models"][0]["score"], failed.json["models"][0]["unparsable"]) == (0, HISTORIES)
    assert "the parser raised ValueError" in failed.err
    write_module("shipped", PARSER.replace("<-", "from"))
    assert evaluate(server, *production, "--reuse-replies").json["models"][0]["score"] > 0
    assert len(server.requests) == HISTORIES


def test_a_parser_serves_the_other_tasks_and_may_be_given_in_python(serve):
    server = serve(lambda request: " ".join(item for item, _, _ in request.events))
    options = {"n": HISTORIES, "base_url": server.url}
    ranked = gist_data.evaluate(TINY_RELEASE, "m", task="future", parser=lambda text: Ranking(text.split()), **options)
    by_function = gist_data.evaluate(
        TINY_RELEASE, lambda events: Ranking([event.item_id for event in events]), task="future", n=HISTORIES
    )
    assert (ranked["score"], ranked["unparsable"]) == (by_function["score"], 0)
    assert gist_data.evaluate(TINY_RELEASE, "m", task="probes", parser=lambda _: [], **options)["unparsable"] == 0
    assert not any("response_format" in request.body for request in server.requests)


def test_our_own_prompt_describes_the_teams_lines(serve):
    server = serve(lambda request: {"interests": []})
    evaluate(server, "--model", "m", "--event-template", "{time:%Y} {item_id}: {text}")
    prompt = server.requests[0].prompt
    assert "has the form <time> <item_id>: <text>." in prompt
    assert ("\n2026 " in prompt, " | " in prompt, "brackets" in prompt) == (True, False, False)


@given(st.text())
def test_an_items_text_stays_text_in_any_template(text):
    event = Event("7", text, "implicit_positive", TIME)
    for template in ('{"t": "{text}", "of": {"id": {item_id}}}', '{{"t": "{text}", "of": {{"id": {item_id}}}}}'):
        assert json.loads(EventTemplate(template).line(event)) == {"t": " ".join(text.split()), "of": {"id": 7}}
    assert EventTemplate("{item_id} {text}").line(event).splitlines() == [f"7 {' '.join(text.split())}"]


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (("--event-template", "{itemid} {text}"), "Did you mean 'item_id'?"),
        (("--event-template", "{text.__class__}"), "needs {text} or {item_id}"),
        (("--event-template", "{text!r}"), "Write {text}"),
        (("--parser", "parse"), "package.module:name"),
        (("--parser", "absent:parse"), "--parser names the module absent"),
        (("--prompt", "a.txt", "--prompt", "bad.txt"), "bad.txt needs {history}"),
        (("--prompt", "a.txt", "--prompt", "absent.txt"), "prompt"),
        (("--prompt", "a.txt", "--prompt", "bad.txt", "--out", "base.json"), "--out holds one run"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(serve, options, fix):
    Path("a.txt").write_text("{history}")
    Path("bad.txt").write_text("no events")
    server = serve(lambda request: "[]")
    assert fix in refusal("evaluate", TINY_RELEASE, "--model", "m", "--base-url", server.url, *options)
    assert not server.requests


def test_models_and_prompts_run_as_a_matrix_on_one_board(serve):
    server = serve(lambda request: {"interests": []})
    for name in ("short", "long"):
        Path(f"{name}.txt").write_text(name + "\n{history}")
    models = ("--model", "a", "--model", "b", "--model", "baseline/random")
    matrix = (*models, "--prompt", "short.txt", "--prompt", "long.txt")
    assert [row["requests"] for row in evaluate(server, *matrix, "--dry-run").json["models"]] == [HISTORIES] * 4 + [0]
    labels = ["a (short.txt)", "a (long.txt)", "b (short.txt)", "b (long.txt)", "baseline/random"]
    assert [row["label"] for row in evaluate(server, *matrix).json["models"]] == labels
    sent = [(request.body["model"], request.prompt.split()[0]) for request in server.requests]
    assert sent == [(model, prompt) for model in "ab" for prompt in ("short", "long") for _ in range(HISTORIES)]

    Path("long.txt").write_text("edited\n{history}")
    matrix = matrix[:2] + matrix[6:]
    evaluate(server, *matrix)
    [board] = gist("leaderboard", "results", "--json").json["boards"]
    assert sorted(row["label"] for row in board["models"]) == sorted(labels)
    assert gist_data.compare("results", "a (short.txt)", "b (long.txt)")["difference"] == 0

    server.requests.clear()
    evaluate(server, *matrix, "--price", "1e9,1e9", "--budget", 1, "--concurrency", 1, status=1)
    assert len(server.requests) == 1  # all share one budget
