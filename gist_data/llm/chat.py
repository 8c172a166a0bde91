"""Chat requests to an OpenAI-compatible endpoint. Every reply is stored as it arrives, and never asked for twice."""

import functools
import json
import re
import threading
from collections.abc import Callable
from typing import Any

from gist_data.config import Endpoint
from gist_data.credentials import masked, redacted
from gist_data.display.progress import warn
from gist_data.errors import RequestFailedError
from gist_data.llm.cost import Budget, Price, Usage, billed_tokens
from gist_data.llm.failures import Failure
from gist_data.llm.server import Server
from gist_data.llm.target import KEY_OPTION, OPENAI_URL, Target
from gist_data.llm.text import encodable
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest

MAX_REPLY_CHARACTERS = 200_000
_SMALLEST_CONTEXT, _EQUAL_COUNTS_TO_WARN = 1_000, 5
_CAPS = ("max_tokens", "max_completion_tokens")
_DISPENSABLE = {
    "response_format": r"response_format|json_schema|structured output|grammar",
    "temperature": r"temperature",
    **dict.fromkeys(_CAPS, r"max_completion_tokens"),
}


class Chat:
    def __init__(
        self,
        endpoint: Endpoint,
        replies: Cache,
        *,
        max_tokens: int,
        sampling: dict[str, Any] | None = None,
        overflow_fix: str = "Give the server a longer context.",
        key_option: str = KEY_OPTION,
        price: Price | None = None,
        budget: Budget | None = None,
    ) -> None:
        """`max_tokens` holds unless the endpoint has its own."""
        self.endpoint = endpoint
        self.target = Target(endpoint, key_option)
        self.server = Server(self.target, overflow_fix=overflow_fix)
        self.price = price
        self.usage = Usage()
        self.replies = replies
        self._budget = budget or Budget()
        self._options = {"max_tokens": endpoint.max_tokens or max_tokens, **(sampling or {})}
        self._options["temperature"] = self._options.get("temperature") or 0
        # Ollama knows only `max_tokens`, and OpenAI's reasoning models only the newer name.
        self._left_out = {"max_tokens"} if self.target.public_url == OPENAI_URL else {"max_completion_tokens"}
        self._left_out_of_replies: set[str] = set()
        self._has_swapped_names = False
        self._longest_prompts: tuple[int, set[int]] = 0, set()  # the most tokens reported, and for what lengths
        self._lock = threading.Lock()

    @property
    def identity(self) -> str:
        """The same for chats that would give the same replies."""
        return digest(self.target.public_url, self.endpoint.model, self._options | self.target.additions)

    @property
    def sent(self) -> dict[str, Any]:
        """What went with the prompts whose replies were used, with no secret."""
        left_out = self._left_out_of_replies or self._left_out
        return {
            "url": self.target.public_url,
            "model": self.endpoint.model,
            "system": self.target.system,
            "body": masked(self._body(None, left_out)),
            "headers": sorted(self.endpoint.headers),
            "refused_options": sorted(left_out - set(_CAPS)),
        }

    def has_reply(self, content: Any, schema: dict[str, Any] | None = None) -> bool:
        return self._stored(content, schema) is not None

    def forget(self, content: Any, schema: dict[str, Any] | None = None) -> None:
        self.replies.remove(self._keys(content, schema)[0])

    def ask(self, content: Any, schema: dict[str, Any] | None = None, *, read: Callable[[str], Any] = str) -> Any:
        """What `read` makes of the reply. When it raises RequestFailedError, the reply is not stored."""
        stored = self._stored(content, schema)
        reply = stored or self._send(content, schema)
        with self._lock:
            self.usage.input_tokens += reply["input_tokens"]
            self.usage.output_tokens += reply["output_tokens"]
            self.usage.cut_off_replies += reply["is_cut_off"]
            self._left_out_of_replies.update(reply.get("left_out", ()))
        outcome = read(reply["text"])
        if not stored:
            self.replies.put({self._keys(content, schema)[0]: json.dumps(reply).encode()})
        return outcome

    def _keys(self, content: Any, schema: dict[str, Any] | None) -> list[str]:
        """Replies are stored under the first. The command line of 0.1.0 stored them under a temperature of 0.0."""
        options = self._options | self.target.additions
        spellings = [options] if options["temperature"] else [options, options | {"temperature": 0.0}]
        return [digest(self.target.public_url, self.endpoint.model, own, schema, content) for own in spellings]

    def _stored(self, content: Any, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        replies = map(json.loads, self.replies.get(self._keys(content, schema)).values())
        # 0.1.0 stored failures too, as empty replies.
        return next((own for own in replies if own["text"] or own["is_cut_off"] or "left_out" in own), None)

    def _send(self, content: Any, schema: dict[str, Any] | None) -> dict[str, Any]:
        system = [{"role": "system", "content": self.target.system}] if self.target.system else []
        request = {"model": self.endpoint.model, "messages": [*system, {"role": "user", "content": content}]}
        while True:
            if self._budget.is_spent:
                raise RequestFailedError("the budget is spent")
            with self._lock:
                left_out = set(self._left_out)
            body = request | self._body(schema, left_out)
            try:
                completion = self.server.post("/chat/completions", body, pay=functools.partial(self._pay, body))
                return self._read(completion, body) | {"left_out": sorted(left_out)}
            except Failure as failure:
                if not self._learn_refusal(failure, body):
                    raise self.server.explained(failure) from None

    def _body(self, schema: dict[str, Any] | None, left_out: set[str]) -> dict[str, Any]:
        """The user's own fields win. One that is null is not sent, and either name for the cap replaces the other."""
        ours, theirs = {**self._options, "max_completion_tokens": self._options["max_tokens"]}, self.endpoint.extra_body
        if schema:
            ours["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        if any(map(theirs.get, _CAPS)):
            left_out = left_out.union(_CAPS)
        body = {name: value for name, value in ours.items() if name not in left_out} | theirs
        return {name: value for name, value in body.items() if value is not None}

    def _learn_refusal(self, failure: Failure, sent: dict[str, Any]) -> bool:
        """Whether the server refused an option of ours that we can do without."""
        if failure.status not in (400, 422, 501) or failure.is_overflow or failure.is_filtered:
            return False
        for option, pattern in _DISPENSABLE.items():
            if option not in sent or option in self.endpoint.extra_body or not re.search(pattern, failure.body, re.I):
                continue
            with self._lock:
                if option in _CAPS:
                    if self._has_swapped_names:
                        return option in self._left_out  # another thread has swapped them meanwhile
                    self._left_out ^= set(_CAPS)
                    self._has_swapped_names = True
                elif option not in self._left_out:
                    self._left_out.add(option)
                    warn(f"{self.endpoint.model} refuses `{option}`, so requests go without it.")
            return True
        return False

    def _pay(self, body: dict[str, Any], completion: Any) -> None:
        """A request that timed out is taken to have run to its cap."""
        input_tokens, output_tokens = billed_tokens(body, completion)
        if completion is None:
            output_tokens = next((body[name] for name in _CAPS if name in body), self._options["max_tokens"])
        if self.price:
            self._budget.spend(self.price.of(input_tokens, output_tokens))
        if completion is None and self._budget.is_spent:
            raise RequestFailedError("the budget is spent")

    def _read(self, completion: dict[str, Any], body: dict[str, Any]) -> dict[str, Any]:
        choice = completion["choices"][0]
        try:
            text = choice["message"].get("content") or ""
            if isinstance(text, list):
                text = "".join(part.get("text", "") for part in text if part.get("type", "text") == "text")
            text = encodable(text[:MAX_REPLY_CHARACTERS])
        except (LookupError, TypeError, AttributeError):
            raise Failure("unreadable") from None
        input_tokens, output_tokens = billed_tokens(body, completion)
        with self._lock:
            self.usage.requests += 1
            if isinstance(prompt := body["messages"][-1]["content"], str):
                self._watch_for_truncation(input_tokens, len(prompt))
        return {
            "text": redacted(text, self.target.secrets_in_a_reply),
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "is_cut_off": choice.get("finish_reason") == "length",
        }

    def _watch_for_truncation(self, tokens: int, characters: int) -> None:
        """Ollama cuts a long prompt without a word. Prompts of different lengths then all count the same tokens."""
        if tokens > self._longest_prompts[0]:
            self._longest_prompts = tokens, set()
        most, lengths = self._longest_prompts
        if tokens == most >= _SMALLEST_CONTEXT and characters not in lengths:
            lengths.add(characters)
            if len(lengths) == _EQUAL_COUNTS_TO_WARN:
                warn(f"{self.target.public_url} seems to cut prompts to {most:,} tokens. {self.server.overflow_fix}")
