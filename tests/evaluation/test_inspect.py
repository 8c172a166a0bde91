import itertools
import json

import pytest

import gist_data
from tests.support.chat_server import completion, topic_profiler
from tests.support.commands import finish, start
from tests.support.readers import blind_judge, knowing_judge

inspect_ai = pytest.importorskip("inspect_ai")


@pytest.fixture
def inspect_eval(release, tmp_path, monkeypatch):
    def run(server, model="openai-api/local/m", **task_args):
        for name, value in {"LOCAL_API_KEY": "none", "OPENAI_ORG_ID": "private", "XDG_DATA_HOME": tmp_path}.items():
            monkeypatch.setenv(name, str(value))
        [log] = inspect_ai.eval(
            "gist_data/interests",
            task_args={"release": str(release), **task_args},
            model=model,
            model_base_url=server.url,
            log_dir=str(tmp_path / "logs"),
            display="none",
        )
        return log

    return run


def test_inspect_sends_our_prompts_and_gives_our_scores(inspect_eval, release, serve, topic_of_text, tmp_path):
    profiler = topic_profiler(topic_of_text)

    def script(request):
        is_decision = request.prompt.startswith("Decide")
        answer = {"interests": [{"interest": "Chess", "topics": [1]}]} if is_decision else profiler(request)
        return completion(json.dumps(answer), model="m")

    ours, theirs, options = serve(script), serve(script), {"n": 8, "chunk_size": 40}
    row = gist_data.evaluate(release, "m", base_url=ours.url, results=tmp_path, **options)
    log = inspect_eval(theirs, **options)
    assert log.status == "success", log.error
    assert log.results.scores[0].metrics["mean"].value == pytest.approx(row["score"])
    assert sorted(request.prompt for request in theirs.requests) == sorted(request.prompt for request in ours.requests)
    assert "openai-organization" not in theirs.requests[0].headers
    assert 0 < sum(request.prompt.startswith("Decide") for request in ours.requests) < 8


@pytest.mark.slow
def test_samples_with_no_answer_stay_unscored_and_the_log_is_scored_again(inspect_eval, serve, topic_of_text):
    profiler, numbers = topic_profiler(topic_of_text), itertools.count()

    def script(request):
        answer, number = json.dumps(profiler(request)), next(numbers)
        if number < 2:
            return completion("<think>Hm" * number, ("content_filter", "length")[number], model="m")
        if number == 2:
            return completion(None, refusal="I cannot help with that.", model="m")
        return completion("", reasoning_content=answer, model="m")

    log = inspect_eval(serve(script), n=7, chunk_size=5_000)
    [result] = log.results.scores
    assert (log.status, result.scored_samples, result.metrics["mean"].value > 0.5) == ("success", 4, True)
    finish(
        start("score", log.location, "--action", "overwrite", "--overwrite", "--display", "none", module="inspect_ai")
    )
    [again] = inspect_ai.log.read_eval_log(log.location).results.scores
    assert (again.scored_samples, again.metrics["mean"].value) == (4, pytest.approx(result.metrics["mean"].value))


def test_inspect_does_not_send_openais_key_to_another_server(inspect_eval, serve, monkeypatch):
    server = serve(lambda request: "[]")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    log = inspect_eval(server, "openai/m", n=1)
    assert (log.status, server.requests) == ("error", [])
    assert "goes only to OpenAI" in log.model_dump_json()


def test_a_prompt_that_the_server_cuts_is_a_samples_error(inspect_eval, serve):
    usage = {"prompt_tokens": 258, "completion_tokens": 2, "total_tokens": 260}
    log = inspect_eval(serve(lambda request: completion("[]", usage=usage, model="m")), n=1)
    assert (log.status, "cut the prompt to 258 tokens" in log.error.message) == ("error", True)


def test_inspect_gives_our_judged_scores_from_the_stored_verdicts(inspect_eval, release, serve, readers, tmp_path):
    profiler = topic_profiler(readers.topic_of)
    model = serve(lambda request: completion(json.dumps(profiler(request)), model="m"))
    judge = serve(blind_judge(knowing_judge(readers.topic_of, readers.area_of)))
    options = {"n": 3, "protocol": "judged", "judge": "j", "judge_base_url": judge.url, "results": str(tmp_path)}
    log = inspect_eval(model, **options)
    assert log.status == "success", log.error
    row = gist_data.evaluate(release, "m", base_url=model.url, **options)
    assert log.results.scores[0].metrics["mean"].value == pytest.approx(row["score"]) != 0
    assert len(judge.requests) == len({request.prompt for request in judge.requests})
    assert [score.metadata["judge_check"]["is_weak"] for score in log.samples[0].scores.values()] == [False]
    assert log.eval.scorers[0].options["judge"] == "j"  # so that `inspect score` makes the same scorer
