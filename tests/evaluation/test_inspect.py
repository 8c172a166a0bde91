import json

import pytest

import gist_data
from tests.support.chat_server import topic_profiler

inspect_ai = pytest.importorskip("inspect_ai")


def test_inspect_sends_our_prompts_and_gives_our_scores(release, serve, topic_of_text, tmp_path, monkeypatch):
    profiler = topic_profiler(topic_of_text)

    def script(request):
        is_decision = request.prompt.startswith("Decide")
        answer = {"interests": [{"interest": "Chess", "topics": [1]}]} if is_decision else profiler(request)
        choice = {"index": 0, "message": {"role": "assistant", "content": json.dumps(answer)}, "finish_reason": "stop"}
        return json.dumps({"id": "1", "model": "m", "object": "chat.completion", "choices": [choice]}).encode()

    ours, theirs, options = serve(script), serve(script), {"n": 8, "chunk_size": 100}
    row = gist_data.evaluate(release, "m", base_url=ours.url, results=tmp_path, **options)
    for name, value in {"LOCAL_API_KEY": "none", "LOCAL_BASE_URL": theirs.url, "XDG_DATA_HOME": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    [log] = inspect_ai.eval(
        "gist_data/interests",
        task_args={"release": str(release), **options},
        model="openai-api/local/m",
        log_dir=str(tmp_path / "logs"),
        display="none",
    )
    assert log.status == "success", log.error
    assert log.results.scores[0].metrics["mean"].value == pytest.approx(row["score"])
    assert sorted(own.prompt for own in theirs.requests) == sorted(own.prompt for own in ours.requests)
    assert 0 < sum(own.prompt.startswith("Decide") for own in ours.requests) < 8


def test_inspect_does_not_send_openais_key_to_another_server(release, serve, tmp_path, monkeypatch):
    server = serve(lambda request: "[]")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    [log] = inspect_ai.eval(
        "gist_data/interests",
        task_args={"release": str(release), "n": 1},
        model="openai/m",
        model_base_url=server.url,
        log_dir=str(tmp_path / "logs"),
        display="none",
    )
    assert (log.status, server.requests) == ("error", [])
    assert "goes only to OpenAI" in log.model_dump_json()
