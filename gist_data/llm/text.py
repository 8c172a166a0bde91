"""JSON in prompts and replies: quoting what goes in, and asking for and reading what comes out."""

import json
import re
from collections.abc import Callable
from typing import Any

from gist_data.llm.json_blocks import Block, decoded, json_blocks

_REASONING_TAGS = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
    "<|channel>thought": "<channel|>",
}
_OPENS_REASONING = re.compile("|".join(map(re.escape, _REASONING_TAGS)), re.I)
_ENDS_REASONING = re.compile("|".join(map(re.escape, _REASONING_TAGS.values())), re.I)


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    """Returns an object's schema as OpenAI's strict mode wants it: every property required, and no others."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_schema(item: str | dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": {"type": item} if isinstance(item, str) else item}


def encodable(text: str) -> str:
    """Replaces each lone surrogate with '?', since JSON can carry one and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def without_reasoning(reply: str) -> str:
    """Chat templates may supply the opening tag, and a cut-off reply lacks the closing one."""
    answers = [_OPENS_REASONING.split(part)[0].strip() for part in _ENDS_REASONING.split(reply)]
    if (end := _ENDS_REASONING.search(reply)) and not _OPENS_REASONING.search(reply, endpos=end.start()):
        del answers[0]
    return "\n".join(filter(None, answers))


def without_reasoning_tags(text: str) -> str:
    return _OPENS_REASONING.sub("\n", _ENDS_REASONING.sub("\n", text))


def holds_an_object(value: Any) -> bool:
    return isinstance(value, dict) or any(isinstance(entry, dict) for entry in value)


def last_answer(blocks: list[Block], is_answer: Callable[[Any], bool]) -> Block | None:
    """Returns the last complete block that is an answer.

    A model may restate the format, draft, and comment afterwards.
    """
    if answers := [block for block in blocks if is_answer(block.value)]:
        return max(answers, key=lambda block: (block.is_complete, block.start))
    return max(blocks, key=lambda block: (block.opens_a_line, block.is_complete, block.start), default=None)


def read_json_reply(reply: str, is_answer: Callable[[Any], bool] = holds_an_object) -> Any:
    """Returns the JSON in a reply, whatever surrounds it and wherever it was cut off, or None if there is none."""
    block = last_answer(json_blocks(without_reasoning(reply)), is_answer)
    return block.value if block else None


def read_list_reply(reply: str, field: str, *, must_be_complete: bool = False) -> list[Any] | None:
    """Returns the list in a reply of the form {field: [...]}, or a bare list."""
    block = last_answer(json_blocks(without_reasoning(reply)), lambda value: isinstance(value, dict) and field in value)
    if block is None or (must_be_complete and not block.is_complete):
        return None
    entries = decoded(block.value.get(field)) if isinstance(block.value, dict) else block.value
    return entries if isinstance(entries, list) else None


def quoted(text: str) -> str:
    """Returns the text as a JSON string on one line, so that in a prompt it cannot pass for another line or an
    instruction.
    """
    return json.dumps(" ".join(text.split()), ensure_ascii=False)
