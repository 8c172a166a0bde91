import json
import time

import pytest

from gist_data.config import Endpoint
from gist_data.errors import GistError, RefusedError, RequestFailedError
from gist_data.llm.chat import MAX_REPLY_CHARACTERS, Chat
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.cost import Budget, Price
from gist_data.llm.text import object_schema
from gist_data.storage.cache import Cache
from tests.support.chat_server import Refusal
from tests.support.commands import free_port

SCHEMA = object_schema(answer={"type": "string"})
AT_ONCE = {"retry-after-ms": "1"}


def completion(content="fine", finish_reason="stop", usage=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return json.dumps({"choices": [choice], "usage": usage}).encode()


@pytest.fixture
def chat_with(tmp_path, monkeypatch):
    monkeypatch.setattr("gist_data.llm.server._FIRST_WAIT", 0)

    def chat(url, budget=None, **options):
        endpoint, price = Endpoint(model="m", base_url=url, **options), Price(1e6, 1e6)
        return Chat(endpoint, Cache(tmp_path / "replies.db"), max_tokens=50, price=price, budget=budget)

    return chat


def test_a_reply_is_asked_for_once(serve, chat_with):
    server = serve(lambda request: "hello")
    assert [chat_with(server.url).ask("hi", SCHEMA) for _ in range(2)] == ["hello"] * 2
    [request] = server.requests
    assert request.body["response_format"]["json_schema"]["schema"] == SCHEMA


def test_retry_after_is_honoured(serve, chat_with):
    times = []

    def busy_once(request):
        times.append(time.monotonic())
        return "done" if len(times) > 1 else Refusal(429, "slow down", {"Retry-After": "1"})

    assert chat_with(serve(busy_once).url).ask("hi") == "done"
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("response_format", "'response_format' of type 'json_schema' is not supported with this model."),
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    ],
)
def test_a_refused_option_is_left_out_from_then_on(serve, chat_with, option, message):
    server = serve(lambda request: Refusal(400, message) if option in request.body else "fine")
    chat = chat_with(server.url)
    assert run_concurrently(lambda n: chat.ask(str(n), SCHEMA), range(12), concurrency=4, label="") == ["fine"] * 12
    assert len(server.requests) <= 12 + 4
    assert len({"max_tokens", "max_completion_tokens"} & server.requests[-1].body.keys()) == 1


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Refusal(401, "Incorrect API key provided: sk-secret"), "Check OPENAI_API_KEY"),
        (Refusal(404, "The model `m` does not exist. sk-secret"), "does not serve 'm'"),
        (Refusal(400, "This model's maximum context length is 4096 tokens."), "too long for the context"),
        (Refusal(400, "max_tokens must be at least 1, got -186."), "too long for the context"),
        (Refusal(400, body=b'[{"error": {"message": "API key not valid. Please pass a valid one."}}]'), "API key"),
        (Refusal(404, body=b'[{"error": {"message": "models/m is not found for v1beta"}}]'), "not found for v1beta"),
        (Refusal(404, body=b'{"detail": "No such route"}'), "No such route"),
        (Refusal(429, "You exceeded your quota", AT_ONCE, "insufficient_quota"), "no credit left"),
    ],
)
def test_a_wrong_setup_stops_at_once_and_never_shows_the_key(serve, chat_with, monkeypatch, reply, words):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    server = serve(lambda request: reply)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    chat = chat_with(server.url)
    with pytest.raises(GistError, match=words) as raised:
        run_concurrently(lambda n: chat.ask(str(n)), range(50), concurrency=2, label="")
    assert "sk-secret" not in str(raised.value)
    assert len({request.prompt for request in server.requests}) <= 2


def test_a_dead_address_is_named(chat_with, monkeypatch):
    monkeypatch.setattr("gist_data.llm.server._RETRIES", 0)
    with pytest.raises(GistError, match="Nothing answers at"):
        chat_with(f"http://127.0.0.1:{free_port()}/v1").ask("hi")


@pytest.mark.parametrize(
    "reply",
    [
        Refusal(500, "oops", AT_ONCE),
        b"<html>",
        b'{"choices": []}',
        b"[]",
        Refusal(429, "Too many tokens, please wait before trying again.", AT_ONCE),
        b'{"error": {"code": 502, "message": "upstream"}}',
        b'{"choices": [{"message": {"content": ""}, "error": {"message": "upstream"}}]}',
        completion("half an ans", "error"),
        completion("", "abort"),
        completion(None, None),
        completion("half an ans", "insufficient_system_resource"),
        b'{"error": {"code": "rate_limit_exceeded", "message": "Too many tokens"}}',
    ],
)
def test_one_failed_request_leaves_the_rest_running_and_is_not_stored(serve, chat_with, reply):
    chat = chat_with(serve(lambda request: reply if request.prompt == "1" else "fine").url)
    outcomes = run_concurrently(chat.ask, ["0", "1", "2"], concurrency=2, label="")
    assert [isinstance(outcome, RequestFailedError) for outcome in outcomes] == [False, True, False]
    assert not chat.has_reply("1")


def test_a_silent_server_times_out(serve, chat_with, monkeypatch):
    monkeypatch.setattr("gist_data.llm.server._RETRIES", 0)
    with pytest.raises(RequestFailedError, match="no reply within"):
        chat_with(serve(lambda request: "late", latency=2).url, timeout=0.1).ask("hi")


def test_null_and_endless_replies(serve, chat_with):
    replies = {"null": completion(None), "long": "x" * 300_000}
    chat = chat_with(serve(lambda request: replies[request.prompt]).url)
    assert (chat.ask("null"), len(chat.ask("long"))) == ("", MAX_REPLY_CHARACTERS)


def test_a_server_that_silently_cuts_prompts_is_noticed(serve, chat_with, capsys):
    reply = b'{"choices": [{"message": {"content": "a"}, "finish_reason": "length"}], "usage": {"prompt_tokens": 4096}}'
    chat = chat_with(serve(lambda request: reply).url)
    for length in range(8):
        chat.ask("word " * (5_000 + length))
    assert capsys.readouterr().err.count("seems to cut prompts to 4,096 tokens") == 1
    assert chat.usage.cut_off_replies == 8


def test_an_error_inside_http_200_is_tried_again(serve, chat_with):
    server = serve(lambda request: "fine" if len(server.requests) > 1 else b'{"error": {"message": "overloaded"}}')
    assert chat_with(server.url).ask("hi") == "fine"


@pytest.mark.parametrize(
    "reply",
    [
        completion(None, refusal="I cannot help."),
        completion("", "content_filter"),
        completion("", "RECITATION"),
        Refusal(403, "Request blocked by safety policy"),
        Refusal(400, "The response was filtered by the content management policy.", code="content_filter"),
        Refusal(403, "This model requires moderation. Your input was flagged."),
    ],
)
def test_refusals_are_told_apart_and_never_stop_the_run(serve, chat_with, reply):
    server = serve(lambda request: reply)
    chat = chat_with(server.url)
    outcomes = run_concurrently(lambda n: chat.ask(str(n)), range(25), concurrency=4, label="")
    assert ({type(outcome) for outcome in outcomes}, len(server.requests)) == ({RefusedError}, 25)
    assert not chat.has_reply("0")


def test_a_server_that_drips_times_out_and_the_budget_pays_for_it(serve, chat_with):
    def drip(request):
        for _ in range(600):
            time.sleep(0.05)
            yield b" "
        yield completion()

    budget = Budget(1_000)
    with pytest.raises(RequestFailedError, match="no reply within"):
        chat_with(serve(drip).url, timeout=0.2, budget=budget).ask("hi")
    assert budget.spent == 2 * 50


def test_reasoning_that_only_the_total_counts_is_paid_for(serve, chat_with):
    usage, budget = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 915}, Budget(10_000)
    chat = chat_with(serve(lambda request: completion(usage=usage)).url, budget=budget)
    chat.ask("hi")
    assert (chat.usage.output_tokens, budget.spent) == (905, 915)


def test_the_request_is_the_users_own_and_its_record_has_no_secret(serve, chat_with, tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_KEY", "first-secret")
    (system := tmp_path / "system.txt").write_text("Be brief.")
    server = serve(lambda request: f"You sent {request.headers['api-key']}")
    shape = {
        "system": str(system),
        "headers": {"api-key": "${AZURE_KEY}", "X-Route": "blue"},
        "extra_body": {"temperature": None, "max_completion_tokens": 9, "reasoning_effort": "low"},
    }
    url = f"{server.url}/chat/completions?api-version=2026-01-01&sig=second-secret"
    assert (chat := chat_with(url, **shape)).ask("hi") == "You sent [secret]"
    [request] = server.requests
    assert request.path == "/v1/chat/completions?api-version=2026-01-01&sig=second-secret"
    assert ("authorization" in request.headers, request.headers["x-route"]) == (False, "blue")
    assert request.body.pop("messages")[0] == {"role": "system", "content": "Be brief."}
    assert request.body == {"model": "m", **chat.sent["body"]}
    assert chat.sent["body"] == {"max_completion_tokens": 9, "reasoning_effort": "low"}
    assert "-secret" not in f"{chat.sent} {chat.endpoint.model_dump_json()}"

    monkeypatch.setenv("AZURE_KEY", "a-new-secret")
    assert chat_with(url, **shape).has_reply("hi")
    for change in ({"system": None}, {"extra_body": {}}, {"headers": {"X-Route": "green"}}, {"max_tokens": 7}):
        assert not chat_with(url, **shape | change).has_reply("hi")


def test_an_echoed_credential_stays_out_of_the_error(serve, chat_with):
    server = serve(lambda request: Refusal(422, json.dumps(request.headers)))
    with pytest.raises(RequestFailedError, match="HTTP 422") as raised:
        chat_with(server.url, headers={"A": 'odd"name/secret'}).ask("hi")
    assert "name/secret" not in str(raised.value)


def test_a_key_that_http_cannot_carry_is_named(serve, chat_with, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-\xa0secret")
    with pytest.raises(GistError, match=r"OPENAI_API_KEY holds the character U\+00A0"):
        chat_with(serve(str).url, api_key_env="OPENAI_API_KEY").ask("hi")


def test_a_plain_word_in_a_header_stays_in_the_answer(serve, chat_with):
    headers = {"X-Env": "production", "X-Tenant": "tenant-4711", "api-key": "opensesame"}
    chat = chat_with(serve(lambda request: "film production tenant-4711 opensesame").url, headers=headers)
    assert chat.ask("hi") == "film production [secret] [secret]"


@pytest.mark.parametrize("url", ["localhost:8000/v1", "http://localhost:8000v1", "http://[::1/v1"])
def test_a_mistyped_url_is_refused(chat_with, url):
    with pytest.raises(GistError, match="The base URL must"):
        chat_with(url)
