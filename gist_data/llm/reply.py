"""A model's reply, taken from wherever in a completion the server puts it."""

import json
from typing import Any

from pydantic import BaseModel

from gist_data.llm.failures import Failure
from gist_data.llm.json_blocks import decoded, json_blocks, leaves_of
from gist_data.llm.text import encodable, holds_an_object, without_reasoning, without_reasoning_tags

MAX_REPLY_CHARACTERS = 200_000
TRIES_WHILE_BLANK = 3
CUT_ENDINGS = ("length", "max_tokens", "max_output_tokens", "model_length")
_LONGEST_LEAD_IN = 200  # characters, such as "Here are the interests:"
_REASONING_FIELDS = (
    *("reasoning_content", "reasoning", "reasoning_text", "reasoning_details"),
    *("thinking", "thinking_blocks"),
)
_REASONING_PARTS = ("thinking", "reasoning")
_TEXT_FIELDS = ("text", "thinking", "summary", "input", "value")  # of a part


class Reply(BaseModel):
    """What a model replied to one request, and what that took."""

    text: str
    input_tokens: int
    output_tokens: int
    is_cut_off: bool
    left_out: list[str] = []  # the options that the request went without
    model: str | None = None  # as the server reports it
    seconds: float | None = None
    has_reasoning_field: bool = False


def read_message(choice: dict[str, Any]) -> tuple[str, str]:
    """Returns the text, with the arguments of any tool calls after it, and the reasoning that came apart from it."""
    message = choice.get("message") or choice.get("delta") or {"content": choice.get("text")}
    try:
        content = message.get("content") or message.get("parsed")
        parts = content if isinstance(content, list) else [content]
        thoughts = list(filter(_is_thought, parts))
        calls = [*(message.get("tool_calls") or []), message.get("function_call")]
        arguments = [_arguments_of(call) for call in calls if call]
        text = "\n".join(filter(None, [_as_text([part for part in parts if part not in thoughts]), *arguments]))
        fields = (message.get("provider_specific_fields") or {}) | {
            name: value for name, value in message.items() if value
        }
        reasoning = _as_text(next(filter(None, map(fields.get, _REASONING_FIELDS)), thoughts))
    except (TypeError, AttributeError, RecursionError):
        raise Failure("unreadable") from None
    return encodable(text[:MAX_REPLY_CHARACTERS]), encodable(reasoning[-MAX_REPLY_CHARACTERS:])


def answer_text(text: str, reasoning: str, *, is_cut_off: bool) -> str:
    """Returns the text to read JSON from. Where a model ended by itself with nothing but reasoning, that is read."""
    if is_cut_off or without_reasoning(text):
        return text
    reasoning = without_reasoning_tags(f"{reasoning}\n{text}").strip()
    if any(block.is_complete and holds_an_object(block.value) for block in json_blocks(reasoning)):
        return reasoning
    return text


def holds_an_answer(text: str, *, is_cut_off: bool, is_json: bool) -> bool:
    """A chat template may open the reasoning, which then has no tag. So a cut reply counts only if JSON opens it."""
    answer = without_reasoning(text)
    if not (answer and is_cut_off and is_json):
        return bool(answer)
    if not (blocks := json_blocks(answer)):
        return False
    first = blocks[0]
    lead_in = answer[: first.start].strip().removesuffix("json").strip("`")
    is_begun = first.is_complete or bool(leaves_of(first.value))
    return is_begun and (not lead_in or (len(lead_in) <= _LONGEST_LEAD_IN and not first.is_complete))


def _is_thought(part: Any) -> bool:
    return isinstance(part, dict) and (part.get("type") in _REASONING_PARTS or part.get("thought") is True)


def _arguments_of(call: dict[str, Any]) -> str:
    call = call.get("function") or call.get("custom") or call
    arguments = call.get("arguments") or call.get("input") or ""
    if isinstance(arguments, str):
        return arguments if arguments[:2] not in ('"{', '"[') else json.dumps(decoded(arguments), ensure_ascii=False)
    return json.dumps(arguments, ensure_ascii=False)


def _as_text(content: Any) -> str:
    """Returns the text in a string, in a list of parts, or in an object that the server has parsed."""
    if isinstance(content, list):
        return "".join(map(_as_text, content))
    if isinstance(content, dict):
        if "type" in content or not content.keys().isdisjoint(("text", "value")):
            return _as_text(next(filter(None, map(content.get, _TEXT_FIELDS)), None))
        return json.dumps(content, ensure_ascii=False)
    return "" if content is None else str(content)
