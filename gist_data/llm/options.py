"""The fields that go with a prompt, less those that the server has refused."""

import re
import threading
from typing import Any

from gist_data.config import Endpoint
from gist_data.display.progress import warn
from gist_data.llm.failures import Failure

CAPS = ("max_tokens", "max_completion_tokens")
SCHEMA = "response_format"
# Gemini may say no more than "Request contains an invalid argument".
_ABOUT_THE_SCHEMA = re.compile(
    r"response.?(format|mime.?type)|schema|structured.(output|generation)|grammar|json.(mode|output)|invalid.argument"
    r"|additional.?properties|generation.?config|cannot find field|(constrained|controlled|guided).(decod|gener|json)",
    re.I,
)
_DISPENSABLE = {"temperature": "temperature", **dict.fromkeys(CAPS, "max_completion_tokens")}


class Options:
    def __init__(self, endpoint: Endpoint, values: dict[str, Any], *, is_openai: bool) -> None:
        self.values = values | {"temperature": values.get("temperature") or 0}
        self._endpoint = endpoint
        # Ollama knows only `max_tokens`, and OpenAI's reasoning models only the newer name.
        self.left_out = frozenset({"max_tokens" if is_openai else "max_completion_tokens"})
        self._has_swapped_names = False
        self._lock = threading.Lock()

    def body(self, schema: dict[str, Any] | None, left_out: frozenset[str], cap: int | None = None) -> dict[str, Any]:
        """The user's own fields win. One that is null is not sent, and either name for the cap replaces the other."""
        ours, theirs = self.values | dict.fromkeys(CAPS, cap or self.values["max_tokens"]), self._endpoint.extra_body
        if schema:
            ours[SCHEMA] = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        if any(map(theirs.get, CAPS)):
            left_out = left_out.union(CAPS)
        body = {name: value for name, value in ours.items() if name not in left_out} | theirs
        return {name: value for name, value in body.items() if value is not None}

    def learn_refusal(self, failure: Failure, sent: dict[str, Any]) -> bool:
        """Says whether the server refused an option of ours that we can do without, and leaves it out from now on."""
        for option, pattern in _DISPENSABLE.items():
            if self._may_be_at_fault(option, failure, sent) and re.search(pattern, failure.body, re.I):
                if option in CAPS:
                    return self._swap_names(option)
                self.leave_out(option)
                return True
        return False

    def may_refuse_schema(self, failure: Failure, sent: dict[str, Any]) -> bool:
        """Servers word this in many ways, so only a request without it can tell."""
        return self._may_be_at_fault(SCHEMA, failure, sent) and bool(_ABOUT_THE_SCHEMA.search(failure.body))

    def leave_out(self, option: str) -> None:
        with self._lock:
            if option not in self.left_out:
                self.left_out |= {option}
                warn(f"{self._endpoint.model} refuses `{option}`, so requests go without it.")

    def _may_be_at_fault(self, option: str, failure: Failure, sent: dict[str, Any]) -> bool:
        return failure.is_bad_request and option in sent and option not in self._endpoint.extra_body

    def _swap_names(self, refused_cap: str) -> bool:
        with self._lock:
            if not self._has_swapped_names:
                self.left_out ^= set(CAPS)
                self._has_swapped_names = True
            return refused_cap in self.left_out  # also where another thread has swapped them meanwhile
