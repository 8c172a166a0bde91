"""Some servers stream a reply though nobody asked. This joins their chunks into one completion."""

import json
from typing import Any

from gist_data.llm.failures import Failure

_END = "[DONE]"
_GROWING_TEXTS = ("content", "reasoning_content", "reasoning", "refusal", "arguments")


def joined_stream(body: str) -> dict[str, Any]:
    """Returns one completion, from server-sent events or from lines that each hold a chunk."""
    lines = [line.removeprefix("data:").strip() for line in body.split("\n") if line.startswith(("data:", "{"))]
    completion: dict[str, Any] = {}
    message: dict[str, Any] = {}
    calls: dict[int, dict[str, Any]] = {}
    ending = None
    try:
        for chunk in (json.loads(line) for line in lines if line and line != _END):
            completion |= {name: value for name, value in chunk.items() if value}
            for choice in (chunk.get("choices") or [])[:1]:
                delta = choice.get("delta") or choice.get("message") or {}
                _extend(message, delta)
                for call in delta.get("tool_calls") or []:
                    _extend(calls.setdefault(call.get("index", 0), {}), call.get("function") or {})
                ending = choice.get("finish_reason") or ending
    except (ValueError, RecursionError, TypeError, AttributeError, LookupError):
        raise Failure("connection" if "choices" in completion else "unreadable") from None
    if "error" in completion:
        return completion
    if "choices" not in completion:
        raise Failure("unreadable")
    if not ending and _END not in lines:
        raise Failure("connection")
    message["tool_calls"] = [{"function": function} for function in calls.values()]
    return completion | {"choices": [{"message": message, "finish_reason": ending}]}


def _extend(texts: dict[str, Any], delta: dict[str, Any]) -> None:
    for name in _GROWING_TEXTS:
        if delta.get(name):
            texts[name] = texts.get(name, "") + delta[name]
