"""The ways in which a request fails, as servers really report them."""

import contextlib
import json
import re
from dataclasses import dataclass
from typing import Any, Literal, Self

from gist_data.errors import RequestFailedError

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length|number of tokens)|too many tokens"
    r"|prompt .{0,80}is too long|max_(completion_)?tokens'? (is too large|must be at least)|range of input length",
    re.I,
)
_RATE_LIMIT = re.compile(r"rate.?limit|throttl|please wait", re.I)
# Alibaba reports its limit on tokens a minute with OpenAI's code for an empty account.
_ALIBABAS_RATE_LIMIT = re.compile(r"#token-limit|allocated quota exceeded|Throttling\.", re.I)
_OVER_ANY_MINUTES_LIMIT = re.compile(r"request too large for", re.I)
_NO_CREDIT = re.compile(
    r"credit balance is too low|insufficient.(balance|credit|funds)|reached your specified .{0,20}usage limits"
    r"|arrearage|free allocated quota exceeded|FreeTierOnly|billing.(hard.limit|not.active)",
    re.I,
)
_FILTER = re.compile(
    r"content.?(filter|policy|management)|moderation|flagged|guardrail|prohibited.content"
    r"|safety (policy|reason|system|filter)|invalid_prompt|data.?inspection.?failed",
    re.I,
)
_BAD_KEY = re.compile(
    r"API.key.(not.valid|invalid|expired)|(invalid|incorrect|missing|wrong|no).(API.?key|token)|not authenticated", re.I
)
_REGION = re.compile(
    r"unsupported.country|(country|region|territory|location).{0,40}(not (supported|available|allowed)|restricted)"
    r"|(not (supported|available|allowed)|unavailable|blocked).{0,40}(country|region|territory|location)",
    re.I,
)
_MODEL_PERMISSION = re.compile(
    r"(access|permission|allowed|authori[sz]ed).{0,80}model|model.{0,80}(access|permission)", re.I
)
_WAIT_IN_BODY = re.compile(
    r'(?:(?:retryDelay|retry_after_seconds)[\\"]*:[\\" ]*|(?:retry|try again) in (?=[\d.]+s\b))(\d+(?:\.\d+)?)'
)
_FILTERED_ENDINGS = ("content_filter", "safety", "refusal", "prohibited_content", "guardrail_intervened", "recitation")
_FAILED_ENDINGS = ("error", "abort", "insufficient_system_resource")
_LONGEST_BODY = 20_000


class NoAnswerError(RequestFailedError):
    """The reply was blank, or ended before its answer began."""


@dataclass
class Failure(Exception):
    """`status` is HTTP's, or the code of an error that came inside an HTTP 200."""

    kind: Literal[
        "http",
        "inside",
        "filtered",
        "timeout",
        "connection",
        "unreadable",
        "oversized",
        "redirect",
        "certificate",
        "tls",
    ]
    status: int = 0
    body: str = ""
    retry_after: float | None = None  # from the headers

    @classmethod
    def inside(cls, document: Any) -> Self | None:
        """Returns what is wrong with a reply of HTTP 200, or None if nothing is."""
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
        if ending in _FAILED_ENDINGS:
            return cls("inside", body=f"finish_reason {ending}")
        return None if choice else cls("unreadable")

    @property
    def detail(self) -> str:
        """Returns the server's own words, from whatever shape it wraps them in."""
        return _message_in(self.body[:_LONGEST_BODY]) or self.body[:_LONGEST_BODY]

    @property
    def wait(self) -> float | None:
        """Returns the seconds that the server asks us to wait. Gemini gives them only in the body."""
        if self.retry_after is None and (found := _WAIT_IN_BODY.search(self.body[:_LONGEST_BODY])):
            return float(found[1])
        return self.retry_after

    @property
    def is_filtered(self) -> bool:
        return self.kind == "filtered" or (self.status in (0, 400, 403, 422, 451) and self._says(_FILTER))

    @property
    def is_overflow(self) -> bool:
        """Says whether the request is too long for the context. A rate limit speaks of too many tokens as well."""
        return self.status == 413 or (self.status != 429 and self._says(_OVERFLOW) and not self._says(_RATE_LIMIT))

    @property
    def is_over_any_minutes_limit(self) -> bool:
        """One request takes more tokens than the account may use in a minute, so no wait helps."""
        return self._says(_OVER_ANY_MINUTES_LIMIT)

    @property
    def is_bad_key(self) -> bool:
        return self.status == 401 or (self.status in (400, 403) and self._says(_BAD_KEY))

    @property
    def is_wrong_region(self) -> bool:
        return self.status in (400, 403, 451) and self._says(_REGION)

    @property
    def is_forbidden_model(self) -> bool:
        return self.status == 403 and self._says(_MODEL_PERMISSION)

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or self._says(_NO_CREDIT) or (self.may_be_out_of_credit and "openai.com" in self.body)

    @property
    def may_be_out_of_credit(self) -> bool:
        """From an unknown server this code may mean either, so it is believed only once retries have failed."""
        return "insufficient_quota" in self.body and not self._says(_ALIBABAS_RATE_LIMIT)

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429 and not self.may_be_out_of_credit

    @property
    def is_bad_request(self) -> bool:
        """The server turns down the request's form, for none of the causes above."""
        causes = (self.is_filtered, self.is_overflow, self.is_bad_key, self.is_wrong_region, self.is_out_of_credit)
        return self.status in (400, 415, 422, 501) and not any(causes)

    @property
    def may_pass(self) -> bool:
        """Says whether the same request may work a moment later."""
        if self.kind not in ("http", "inside", "timeout", "connection", "tls"):
            return False
        if self.is_filtered or self.is_overflow or self.is_over_any_minutes_limit or self.is_out_of_credit:
            return False
        return self.status in (0, 408, 409, 429) or (self.status >= 500 and self.status != 501)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.body[:_LONGEST_BODY]))


def _message_in(node: Any) -> str | None:
    if isinstance(node, str):
        with contextlib.suppress(ValueError, RecursionError):  # a gateway quotes its provider's whole body
            return _message_in(json.loads(node)) or node
        return node
    if isinstance(node, list):
        return next(filter(None, map(_message_in, node)), None)
    if not isinstance(node, dict):
        return None
    message = _message_in([node.get(name) for name in ("error", "message", "detail", "msg")])
    # OpenRouter's own message is only "Provider returned error".
    metadata = node.get("metadata")
    if isinstance(metadata, dict) and (raw := metadata.get("raw")):
        return f"{metadata.get('provider_name') or message}: {_message_in(raw) or raw}"
    return message
