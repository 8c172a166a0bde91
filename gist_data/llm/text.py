"""JSON in prompts and replies: quoting what goes in, and asking for and reading what comes out."""

import contextlib
import json
import re
from typing import Any

import json_repair
from pydantic_core import from_json

_REASONING = r"think|thinking|thought|reasoning"
_OPENS_REASONING = re.compile(rf"<(?:{_REASONING})>|\[THINK\]", re.I)
_ENDS_REASONING = re.compile(rf"</(?:{_REASONING})>|\[/THINK\]", re.I)
_LOOP_SAMPLE, _TURNS_OF_A_LOOP = 200, 4
_LONGEST_REPAIR = 16_000  # characters; repairing takes quadratic time


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    """An object as OpenAI's strict mode wants it: every property required, and no others."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_schema(item: str | dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": {"type": item} if isinstance(item, str) else item}


def encodable(text: str) -> str:
    """With '?' for each lone surrogate, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def without_reasoning(reply: str) -> str:
    """Chat templates may supply the opening tag, and a cut-off reply lacks the closing one."""
    answers = [_OPENS_REASONING.split(part)[0].strip() for part in _ENDS_REASONING.split(reply)]
    if (end := _ENDS_REASONING.search(reply)) and not _OPENS_REASONING.search(reply, endpos=end.start()):
        del answers[0]
    return next(filter(None, reversed(answers)), "")


def read_json_reply(reply: str) -> Any:
    """The JSON in a reply, whatever surrounds it and wherever it was cut off; None when there is none."""
    text = without_reasoning(reply)
    if fenced := re.search(r"```(?:json)?\s*([\[{].*?)(?:```|$)", text, re.S | re.I):
        text = fenced[1]
    if not (start := re.search(r"[\[{]", text)):
        return None
    text = text[start.start() :].rstrip()
    try:
        try:
            document, end = json.JSONDecoder().raw_decode(text)
            if not re.search(r"[\[{]", text[end:]):
                return document
        except json.JSONDecodeError as error:
            if error.pos >= len(text) or error.msg.startswith("Unterminated string"):
                with contextlib.suppress(ValueError):
                    return from_json(_without_cut_value(text), allow_partial=True)
        return json_repair.loads(_without_cut_value(_without_loop(text)[:_LONGEST_REPAIR]))
    except (ValueError, RecursionError):
        return None


def _without_cut_value(text: str) -> str:
    """A value that the end cut through could be read as another: 123 for 12345."""
    last_closer = max(text.rfind("]"), text.rfind("}"))
    if last_closer >= 0 and not re.search(r'["\[{]', text[last_closer:]):
        return text
    return re.sub(r'(?<=[\[,:])\s*("[^"]*|[\w.-]+)$', "", text)


def _without_loop(text: str) -> str:
    """Where a model repeats itself to the end, up to the second turn."""
    ending = text[-_LOOP_SAMPLE:]
    if text.count(ending) < _TURNS_OF_A_LOOP:
        return text
    return text[: text.find(ending, text.find(ending) + 1) + len(ending)]


def quoted(text: str) -> str:
    """Text as one JSON string on one line, so that in a prompt it cannot pass for another line or an instruction."""
    return json.dumps(" ".join(text.split()), ensure_ascii=False)
