"""`evaluate`, against scripted servers and a real one."""

import json
import re
import shutil
import threading

import pytest

import gist_data
from tests.support.chat_server import Refusal, topic_judge, topic_profiler
from tests.support.commands import finish, gist, refusal, start, wait_until


@pytest.fixture
def good(serve, topic_of_text):
    return serve(topic_profiler(topic_of_text))


@pytest.fixture
def evaluate(release, tmp_path):
    def run(*options, status=0, results="results"):
        return gist("evaluate", release, "--results", tmp_path / results, "--json", *options, status=status).json[
            "models"
        ]

    return run


def test_a_good_model_beats_guessing_and_grading_again_sends_nothing(evaluate, good, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    monkeypatch.setenv("OPENAI_BASE_URL", good.url)
    options = ("--model", "good", "--model", "baseline/random", "--base-url", good.url, "--price", "1,2")
    model, guess = evaluate(*options)
    assert model["score_interval"][0] > 0.6 > guess["score_interval"][1]
    assert model["usage"]["cost"] == pytest.approx(
        (model["usage"]["input_tokens"] + 2 * model["usage"]["output_tokens"]) / 1e6
    )
    assert len(good.requests) == model["replies"]
    assert good.requests[0].headers["authorization"] == "Bearer sk-secret"
    assert evaluate(*options, "--reuse-replies")[0]["score"] == model["score"]
    assert len(good.requests) == model["replies"]
    assert not any(b"sk-secret" in path.read_bytes() for path in (tmp_path / "results").rglob("*.*"))


def test_adding_a_model_changes_no_other_score(evaluate, good):
    [alone] = evaluate("--model", "baseline/keywords")
    assert evaluate("--model", "good", "--base-url", good.url, "--model", "baseline/keywords")[1] == alone


@pytest.mark.slow
def test_after_a_kill_only_requests_in_flight_are_repeated_under_any_hash_seed(
    evaluate, release, good, serve, tmp_path
):
    [whole] = evaluate("--model", "m", "--base-url", good.url, results="whole")
    released = threading.Event()
    server = serve(lambda request: (len(server.requests) <= 12 or released.wait(60)) and good.script(request))
    command = ("evaluate", release, "--model", "m", "--base-url", server.url, "--concurrency", 3, "--json")
    process = start(*command, cwd=tmp_path, env={"PYTHONHASHSEED": "1"})
    wait_until(lambda: len(server.requests) >= 13)
    process.kill()
    process.communicate()
    released.set()
    [resumed] = finish(start(*command, cwd=tmp_path, env={"PYTHONHASHSEED": "2"})).json["models"]
    assert len(good.requests) < len(server.requests) <= len(good.requests) + 3
    of_the_server = dict.fromkeys(("usage", "run", "sent", "settings"))
    assert resumed | of_the_server == whole | of_the_server


def test_unparsable_replies_score_0_and_failed_requests_are_tried_again(evaluate, serve):
    server = serve(lambda request: Refusal(400, "not now") if len(server.requests) == 1 else "No idea.")
    options = ("--model", "m", "--base-url", server.url, "-n", 5, "--concurrency", 1)
    [first] = evaluate(*options, status=1)
    assert (first["errors"], first["unparsable"], first["histories"], first["score"]) == (1, 4, 4, 0)
    sent = len(server.requests)
    [second] = evaluate(*options, status=1)  # since most are unreadable
    assert (second["errors"], second["unparsable"], len(server.requests)) == (0, 5, sent + 1)


def test_a_dry_run_sends_nothing_and_a_budget_stops_cleanly(evaluate, good):
    options = ("--model", "m", "--base-url", good.url, "--price", "1000,1000", "--concurrency", 1)
    [estimate] = evaluate(*options, "--dry-run")
    assert not good.requests
    assert evaluate(*options, "--budget", estimate["cost"] / 4, status=1)[0]["errors"]
    assert 0 < len(good.requests) < estimate["requests"] / 2
    [row] = evaluate(*options)
    assert len(good.requests) == estimate["requests"]
    assert estimate["cost"] == pytest.approx(row["usage"]["cost"], rel=0.4)


def test_prompt_chunks_sampling_and_cap_reach_the_server_and_the_result(evaluate, good, tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("Mine {braces}. {rule}\n{history}")
    options = ("--prompt", prompt, "--chunk-size", 5, "--max-events", 10, "--keep", "balanced", "--temperature", 0.5)
    [row] = evaluate(
        "--model", "m", "--base-url", good.url, "-n", 3, "--protocol", "strict", "--threshold", "floor=0.1", *options
    )
    assert [len(request.events) for request in good.requests] == [5] * 6
    assert good.requests[0].prompt.startswith("Mine {braces}.")
    assert "under 10%" in good.requests[0].prompt
    assert good.requests[0].body["temperature"] == row["settings"]["temperature"] == 0.5
    assert "max_events 10" in row["label"]


def test_an_overflow_names_the_setting_to_lower(release, serve, tmp_path):
    server = serve(lambda request: Refusal(400, "the request exceeds the available context size"))
    assert "Lower --chunk-size" in refusal(
        "evaluate", release, "--model", "m", "--base-url", server.url, "--results", tmp_path
    )


@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_an_llm_judge_has_a_board_and_a_key_of_its_own(
    evaluate, good, serve, topic_of_text, tmp_path, monkeypatch, protocol
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    monkeypatch.setenv("OPENAI_BASE_URL", good.url)
    judging = topic_judge(topic_of_text)

    def script(request):
        if not request.prompt.startswith("Categories"):
            return judging(request)
        listed, _, interests = request.prompt.partition("Interests:")
        numbers = {name: int(number) for number, name in re.findall(r'^(\d+)\. (".*")$', listed, re.M)}
        return {"categories": [numbers[name] for name in re.findall(r'^".*"$', interests, re.M)]}

    judge = serve(script)
    options = ("--model", "m", "--base-url", good.url, "-n", 6, "--protocol", protocol)
    [row] = evaluate(*options, "--judge", "wise", "--judge-base-url", judge.url)
    assert row["score"] > 0.7
    assert "sk-secret" not in judge.requests[0].headers["authorization"]
    evaluate(*options)
    assert len(gist("leaderboard", tmp_path / "results", "--json").json["boards"]) == 2


def test_an_unreadable_verdict_is_an_error_and_not_a_zero(evaluate, good, serve):
    judge = serve(lambda request: '{"categories": [1, 2')
    [row] = evaluate(
        "--model", "m", "--base-url", good.url, "-n", 2, "--judge", "j", "--judge-base-url", judge.url, status=1
    )
    assert (row["errors"], row["histories"], row["score"]) == (2, 0, None)


def test_a_function_and_a_file_of_its_answers_score_alike(evaluate, release, topic_of_text, tmp_path):
    def by_topic(events):
        liked = [event for event in events if event.signal.endswith("positive")]
        topics = {topic_of_text[event.text] for event in liked}
        return [
            gist_data.Interest(name, [e.item_id for e in liked if topic_of_text[e.text] == name]) for name in topics
        ]

    from gist_data.evaluation.data.benchmark import from_release
    from gist_data.release.read import Release

    with (predictions := tmp_path / "answers.jsonl").open("w") as file:
        for case in from_release(Release.open(release)).cases:
            interests = [
                {"interest": interest.name, "item_ids": interest.item_ids}
                for interest in by_topic(case.history.events())
            ]
            print(json.dumps({"user_id": case.history.id, "interests": interests}), file=file)
    row = gist_data.evaluate(release, by_topic, results=tmp_path / "results")
    assert row["model"] == "by_topic"
    assert evaluate("--model", "mine", "--predictions", predictions)[0]["score"] == row["score"] > 0
    assert gist_data.evaluate(release, predictions=predictions, results=tmp_path / "results")["score"] == row["score"]


def test_mistakes_in_a_function_are_said(release, tmp_path, capsys):
    gist_data.evaluate(release, lambda events: (gist_data.Interest("cats", [n]) for n in "123"), results=tmp_path)
    assert "Only 0% of the ids" in capsys.readouterr().err
    gist_data.evaluate(release, lambda events: ["cats"], results=tmp_path)
    assert "One of them: \"['cats']\"" in capsys.readouterr().err
    with pytest.raises(gist_data.GistError, match="one model a call"):
        gist_data.evaluate(release, ["baseline/random"], results=tmp_path)


def test_a_real_server(evaluate, model_url):
    options = ("-n", 2, "--max-events", 8, "--max-tokens", 120, "--concurrency", 1)
    [row] = evaluate("--model", "any", "--base-url", model_url("CHAT"), *options)
    assert (row["histories"], row["errors"], row["unparsable"]) == (2, 0, 0)
    assert row["usage"]["output_tokens"] > 0


def test_python_and_the_command_share_replies_and_a_row(evaluate, release, good, tmp_path):
    [row] = evaluate("--model", "m", "--base-url", good.url, "-n", 3)
    again = gist_data.evaluate(release, "m", base_url=good.url, n=3, results=tmp_path / "results", reuse_replies=True)
    assert (again["run"], again["usage"]["requests"]) == (row["run"], 0)


def test_the_model_and_the_judge_each_get_their_own_request(evaluate, good, serve, tmp_path):
    (system := tmp_path / "system.txt").write_text("You are the recommender.")
    judge = serve(lambda request: {"categories": [1]})
    [row] = evaluate(
        *("--model", "m", "--base-url", f"{good.url}?api-version=1", "-n", 2, "--name", "production"),
        *("--system", system, "--extra-body", '{"temperature": null, "top_k": 5}', "--header", "X-Team=our-secret"),
        *("--judge", "j", "--judge-base-url", judge.url, "--judge-header", "api-key: its-secret"),
        *("--judge-max-tokens", 77, "--judge-extra-body", '{"seed": 3}'),
    )
    asked, judged = good.requests[0], judge.requests[0]
    assert (asked.headers["x-team"], asked.body["top_k"], len(asked.body["messages"])) == ("our-secret", 5, 2)
    assert (judged.headers["api-key"], judged.body["max_tokens"], judged.body["seed"]) == ("its-secret", 77, 3)
    assert "x-team" not in judged.headers
    assert (row["label"], row["settings"]["temperature"]) == ("production", None)
    assert (row["sent"]["system"], row["sent"]["headers"]) == ("You are the recommender.", ["X-Team"])
    assert not any(b"-secret" in path.read_bytes() for path in (tmp_path / "results").rglob("*.*"))


def test_the_same_name_at_another_url_is_another_row(evaluate, good, serve, tmp_path):
    for server in (good, other := serve(lambda request: [])):
        evaluate("--model", "m", "--base-url", server.url, "-n", 2)
    [board] = gist("leaderboard", tmp_path / "results", "--json").json["boards"]
    assert [row["label"] for row in board["models"]] == [f"m ({good.url})", f"m ({other.url})"]


def test_a_refused_history_is_counted_apart_and_a_lone_surrogate_is_an_invented_id(evaluate, serve):
    odd = [{"interest": "cats\ud800", "item_ids": ["\ud800"]}]
    server = serve(lambda request: Refusal(403, "flagged by moderation") if len(server.requests) == 1 else odd)
    [row] = evaluate("--model", "m", "--base-url", server.url, "-n", 3, "--concurrency", 1, status=1)
    assert (row["refused"], row["errors"], row["histories"], row["failures"]["invented_id"]) == (1, 0, 2, 2)


@pytest.mark.parametrize("kept_lines", [0, 3, -1])
def test_cut_checksums_do_not_turn_off_the_check(release, tmp_path, kept_lines):
    sums = shutil.copytree(release, tmp_path / "copy") / "SHA256SUMS"
    sums.write_text("".join(sums.read_text().splitlines(keepends=True)[:kept_lines]))
    assert "does not list" in gist("evaluate", sums.parent, "--model", "m", "--results", tmp_path / "r", status=1).err
