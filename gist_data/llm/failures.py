"""The ways in which a request fails, as servers really report them."""

import contextlib
import json
import re
from dataclasses import dataclass
from typing import Any, Literal, Self

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length|number of tokens)|too many tokens"
    r"|prompt .{0,80}is too long|max_(completion_)?tokens'? (is too large|must be at least)",
    re.I,
)
_RATE_LIMIT = re.compile(r"rate.?limit|throttl|please wait", re.I)
_FILTER = re.compile(
    r"content.?(filter|policy|management)|moderation|flagged|guardrail|prohibited.content"
    r"|safety (policy|reason|system|filter)|invalid_prompt",
    re.I,
)
_BAD_KEY = re.compile(r"API.key.(not.valid|invalid|expired)", re.I)
_FILTERED_ENDINGS = ("content_filter", "safety", "refusal", "prohibited_content", "guardrail_intervened", "recitation")
_FAILED_ENDINGS = ("error", "abort", "insufficient_system_resource")
_LONGEST_BODY = 20_000


@dataclass
class Failure(Exception):
    """`status` is HTTP's, or the code of an error that came inside an HTTP 200."""

    kind: Literal["http", "inside", "filtered", "timeout", "connection", "unreadable", "redirect"]
    status: int = 0
    body: str = ""
    retry_after: float | None = None

    @classmethod
    def inside(cls, document: Any) -> Self | None:
        """What is wrong with a reply of HTTP 200."""
        if not isinstance(document, dict):
            return cls("unreadable")
        choices = document.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
        if error := document.get("error") or choice.get("error"):
            code = str(error.get("code")) if isinstance(error, dict) else ""
            return cls("inside", int(code) if re.fullmatch(r"[45]\d\d", code) else 0, json.dumps(error))
        ending, message = str(choice.get("finish_reason")).lower(), choice.get("message")
        if isinstance(message, dict) and message.get("refusal"):
            return cls("filtered", body=str(message["refusal"]))
        if ending.startswith(_FILTERED_ENDINGS):
            return cls("filtered", body=f"finish_reason {ending}")
        is_blank = isinstance(message, dict) and message.get("content") is None and not choice.get("finish_reason")
        if ending in _FAILED_ENDINGS or is_blank:
            return cls("inside", body=f"finish_reason {ending}")
        return None if choice else cls("unreadable")

    @property
    def detail(self) -> str:
        """The server's own words, from whatever shape it wraps them in."""
        with contextlib.suppress(ValueError, RecursionError):
            if message := _message_in(json.loads(self.body)):
                return message
        return self.body

    @property
    def is_filtered(self) -> bool:
        return self.kind == "filtered" or (self.status in (0, 400, 403, 422, 451) and self._says(_FILTER))

    @property
    def is_overflow(self) -> bool:
        """A rate limit speaks of too many tokens as well."""
        return self.status == 413 or (self.status != 429 and self._says(_OVERFLOW) and not self._says(_RATE_LIMIT))

    @property
    def is_bad_key(self) -> bool:
        return self.status == 401 or (self.status == 400 and self._says(_BAD_KEY))

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or "insufficient_quota" in self.body

    @property
    def may_pass(self) -> bool:
        """Whether the same request may work a moment later."""
        if self.is_filtered or self.is_overflow or self.is_out_of_credit or self.kind in ("unreadable", "redirect"):
            return False
        return self.status in (0, 408, 409, 429) or (self.status >= 500 and self.status != 501)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.body[:_LONGEST_BODY]))


def _message_in(node: Any) -> str | None:
    if isinstance(node, dict):
        node = [node.get(name) for name in ("error", "message", "detail", "msg")]
    if isinstance(node, list):
        return next(filter(None, map(_message_in, node)), None)
    return node if isinstance(node, str) else None
