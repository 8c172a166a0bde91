"""The answer is found wherever a server puts it, and no answer is never taken for one."""

import json

import pytest

from gist_data.errors import CheckFailedError, RequestFailedError
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.failures import NoAnswerError
from gist_data.llm.text import list_schema, object_schema, read_list_reply
from tests.support.chat_server import Refusal, completion

SCHEMA = object_schema(names=list_schema("string"))
ANSWER, DRAFT = '{"names": ["final", "größe"]}', '{"names": ["draft"]}'


def call(arguments):
    return {"id": "1", "type": "function", "function": {"name": "answer", "arguments": arguments}}


def stream(deltas, ending="stop", end="data: [DONE]\n\n"):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": ending}]
    events = [*({"choices": [choice]} for choice in choices), {"choices": [], "usage": {"completion_tokens": 7}}]
    return (": ping\n\n" + "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events) + end).encode()


@pytest.mark.parametrize(
    "reply",
    [
        completion("", reasoning_content=ANSWER),
        completion(None, reasoning=f"First {DRAFT}, but no: {ANSWER}. Items [1, 2] decide it."),
        completion(None, reasoning_details=[{"type": "reasoning.text", "text": ANSWER}]),
        completion("", reasoning_details=[{"type": "reasoning.summary", "summary": ANSWER}]),
        completion("", thinking_blocks=[{"type": "thinking", "thinking": ANSWER}]),
        completion("", reasoning_content=None, provider_specific_fields={"reasoning_content": ANSWER}),
        completion([{"type": "text", "text": {"value": ANSWER}}, {"type": "text", "thought": True, "text": DRAFT}]),
        completion(None, "tool_calls", tool_calls=[{"name": "answer", "arguments": ANSWER}]),
        completion(None, "tool_calls", tool_calls=[{"type": "custom", "custom": {"name": "answer", "input": ANSWER}}]),
        completion("Calling it.", "tool_calls", tool_calls=[call(json.dumps(ANSWER))]),
        completion(ANSWER, reasoning_content=DRAFT),
        completion(f"<think>{ANSWER}</think>"),
        completion(None, "tool_calls", tool_calls=[call(ANSWER)]),
        completion(None, None, tool_calls=[call(DRAFT), call(json.loads(ANSWER))]),
        completion(DRAFT, "tool_calls", tool_calls=[call(ANSWER)]),
        completion(ANSWER, "tool_calls", tool_calls=[call('{"query": "more"}')]),
        completion(None, "function_call", function_call={"name": "answer", "arguments": ANSWER}),
        completion(f'<tool_call>{{"name": "answer", "arguments": {ANSWER}}}</tool_call>'),
        completion(
            [{"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}, {"type": "text", "text": ANSWER}]
        ),
        completion(json.loads(ANSWER)),
        completion(json.dumps(ANSWER)),
        completion(json.dumps({"names": '["final", "größe"]'})),
        completion(f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final<|message|>{ANSWER}"),
        json.dumps({"choices": [{"text": ANSWER}]}).encode(),
        stream([{"reasoning_content": DRAFT}, *({"content": letter} for letter in ANSWER)]),
        stream([{"tool_calls": [{"index": 0, "function": {"arguments": letter}}]} for letter in ANSWER], end=""),
    ],
    ids=lambda reply: "",
)
def test_the_answer_is_found_wherever_the_server_puts_it(serve, chat_with, reply):
    server = serve(lambda request: reply)
    assert read_list_reply(chat_with(server.url).ask("hi", SCHEMA), "names") == ["final", "größe"]
    assert len(server.requests) == 1


def test_a_stream_that_breaks_off_is_a_failure(serve, chat_with):
    with pytest.raises(RequestFailedError, match="connection broke"):
        chat = chat_with(serve(lambda request: stream([{"content": "half"}], None, "") if request.prompt else "a").url)
        chat.ask("")
        chat.ask("hi")


@pytest.mark.parametrize(
    "blank", [completion(None), completion(" \n"), completion("<think>Hm</think>"), completion("", reasoning="Hm")]
)
def test_a_blank_reply_is_asked_again_and_never_stored(serve, chat_with, blank):
    server = serve(lambda request: blank if len(server.requests) <= 4 else ANSWER)
    chat = chat_with(server.url)
    with pytest.raises(NoAnswerError):
        chat.ask("hi", SCHEMA)
    assert not chat.has_reply("hi", SCHEMA)
    assert (chat.ask("hi", SCHEMA), len(server.requests)) == (ANSWER, 5)


@pytest.mark.parametrize(
    "cut",
    [
        completion(None, "length"),
        completion("", "length", reasoning_content=DRAFT),
        completion(f"<think>{DRAFT}", "length"),
        completion(f"<think>{DRAFT}", "stop", usage={"completion_tokens": 50}),
        completion("Let me sort the items. The first", "length"),
        completion(f"A first try is {DRAFT} but", "MAX_TOKENS"),
        completion('<think>Hm</think>{"names": [', "length"),
    ],
    ids=lambda reply: "",
)
def test_a_reply_cut_before_its_answer_gets_more_room_unless_the_cap_is_the_users(serve, chat_with, cut):
    server = serve(lambda request: cut if request.body["max_tokens"] <= 50 else ANSWER)
    with pytest.raises(NoAnswerError, match="cut off at 50 tokens"):
        chat_with(server.url, max_tokens=50).ask("hi", SCHEMA)
    assert chat_with(server.url).ask("hi", SCHEMA) == ANSWER
    assert [request.body["max_tokens"] for request in server.requests] == [50, 50, 200]


def test_a_server_with_no_more_room_costs_the_request_and_not_the_run(serve, chat_with):
    too_long = Refusal(400, "This model's maximum context length is 100 tokens.")
    server = serve(lambda request: completion("", "length") if request.body["max_tokens"] <= 50 else too_long)
    with pytest.raises(NoAnswerError, match="cut off at 50 tokens"):
        chat_with(server.url).ask("hi", SCHEMA)


def test_an_answer_that_loops_or_meets_the_users_cap_is_read_as_far_as_it_goes(serve, chat_with):
    server = serve(lambda request: completion('{"names": [' + '"a", ' * int(request.prompt), "length"))
    assert read_list_reply(chat_with(server.url, max_tokens=50).ask("1", SCHEMA), "names") == ["a"]
    assert set(read_list_reply(chat_with(server.url).ask("500", SCHEMA), "names")) == {"a"}
    assert len(server.requests) == 2


def test_a_model_that_never_answers_stops_the_run(serve, chat_with):
    server = serve(lambda request: completion("", "length"))
    chat = chat_with(server.url, max_tokens=50)
    with pytest.raises(CheckFailedError, match=r"None of the first 20 requests .* cut off"):
        run_concurrently(lambda n: chat.ask(str(n), SCHEMA), range(100), concurrency=1, label="")
    assert len(server.requests) == 20


def counting(tokens_of):
    return lambda request: completion("fine", usage={"prompt_tokens": tokens_of(len(request.prompt))})


@pytest.mark.parametrize("characters_a_token", [2.5, 4])
@pytest.mark.parametrize(("context", "cut_to"), [(4_096, 2_050), (4_096, 4_096), (2_048, 2_047), (10_000, 5_002)])
def test_just_the_prompts_that_ollama_cuts_fail(serve, chat_with, characters_a_token, context, cut_to):
    def tokens_of(characters):
        tokens = int(characters / characters_a_token)
        return cut_to if tokens > context else tokens

    chat = chat_with(serve(counting(tokens_of)).url)
    prompts = ["x" * int(share * context * characters_a_token) for share in (0.2, 1.02, 0.6, 0.99, 3)]
    outcomes = run_concurrently(chat.ask, prompts, concurrency=1, label="")
    assert [f"cut to {cut_to:,} tokens" in str(outcome) for outcome in outcomes] == [False, True, False, False, True]
    assert [chat.has_reply(prompt) for prompt in prompts] == [True, False, True, True, False]


@pytest.mark.parametrize(
    ("tokens_of", "checks"),
    [(lambda size: size // 4, 0), (lambda size: size // 9, 1), (lambda size: 500, 0), (lambda size: 2_000, 2)],
)
def test_a_server_that_counts_oddly_is_not_taken_for_one_that_cuts(serve, chat_with, tokens_of, checks):
    server = serve(counting(tokens_of))
    chat = chat_with(server.url)
    assert [chat.ask("x" * size) for size in (30_000, 20_000, 10_000, 33_000)] == ["fine"] * 4
    assert len(server.requests) == 4 + checks
