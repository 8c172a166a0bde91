"""Chat requests to an OpenAI-compatible endpoint. Every reply is stored as it arrives, and never asked for twice."""

import json
import os
import re
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from gist_data.config import Endpoint
from gist_data.display.progress import warn
from gist_data.errors import CheckFailedError, GistError, RequestFailedError
from gist_data.llm.cost import CHARACTERS_A_TOKEN, Budget, Price, Usage
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest

OPENAI_URL = "https://api.openai.com/v1"
MAX_REPLY_CHARACTERS = 200_000
_RETRIES = 4
_SMALLEST_CONTEXT, _EQUAL_COUNTS_TO_WARN = 1_000, 5
_FAILURES_BEFORE_GIVING_UP = 20
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length)|too many tokens|prompt .*is too long"
    r"|max_(completion_)?tokens'? (is too large|must be at least)",
    re.I,
)
_REFUSABLE = {
    "response_format": r"response_format|json_schema|structured output|grammar",
    "temperature": r"temperature",
    "max_tokens": r"max_completion_tokens",
    "max_completion_tokens": r"max_completion_tokens",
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
        key_variable: str = "OPENAI_API_KEY",
        price: Price | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.endpoint = endpoint
        self.price = price
        self.usage = Usage()
        self.replies = replies
        self._overflow_fix = overflow_fix
        self._key_variable = key_variable
        self._budget = budget or Budget()
        self._url = _without_credentials(endpoint.base_url)
        self._options = {"temperature": 0, "max_tokens": max_tokens, **(sampling or {})}
        # Ollama knows only `max_tokens`, and OpenAI's reasoning models only the newer name.
        self._refused = {"max_tokens"} if self._url == OPENAI_URL else {"max_completion_tokens"}
        self._has_swapped_names = False
        self._longest_prompts: tuple[int, set[int]] = 0, set()  # the most tokens reported, and for what lengths
        self._lock = threading.Lock()
        self._client: Any = None
        self._has_answered = False
        self._failures_in_a_row = 0

    @property
    def identity(self) -> str:
        """The same for chats that would give the same replies."""
        return digest(self._url, self.endpoint.model, self._options)

    def has_reply(self, content: Any, schema: dict[str, Any] | None = None) -> bool:
        return bool(self.replies.get([self._key(content, schema)]))

    def forget(self, content: Any, schema: dict[str, Any] | None = None) -> None:
        self.replies.remove(self._key(content, schema))

    def ask(self, content: Any, schema: dict[str, Any] | None = None, *, read: Callable[[str], Any] = str) -> Any:
        """What `read` makes of the reply. When it raises RequestFailedError, the reply is not stored."""
        key = self._key(content, schema)
        stored = self.replies.get([key]).get(key)
        reply = json.loads(stored) if stored else self._send(content, schema)
        with self._lock:
            self.usage.input_tokens += reply["input_tokens"]
            self.usage.output_tokens += reply["output_tokens"]
            self.usage.cut_off_replies += reply["is_cut_off"]
        outcome = read(reply["text"])
        if not stored:
            self.replies.put({key: json.dumps(reply).encode()})
        return outcome

    def _key(self, content: Any, schema: dict[str, Any] | None) -> str:
        return digest(self._url, self.endpoint.model, self._options, schema, content)

    def _send(self, content: Any, schema: dict[str, Any] | None) -> dict[str, Any]:
        import openai

        if self._budget.is_spent:
            raise RequestFailedError("the budget is spent")
        while True:
            options = self._request_options(schema)
            try:
                response = self._connect().chat.completions.with_raw_response.create(
                    model=self.endpoint.model, messages=[{"role": "user", "content": content}], extra_body=options
                )
                return self._accept(response.text, content)
            except openai.APIStatusError as error:
                if not self._learn_refusal(error, options):
                    raise self._explain(error) from None
            except openai.APITimeoutError:
                raise self._failure(f"no reply within {self.endpoint.timeout:g} s (raise the timeout)") from None
            except openai.APIConnectionError:
                if not self._has_answered:
                    raise GistError(f"Nothing answers at {self._url}. Check the base URL and the server.") from None
                raise self._failure("the connection broke") from None

    def _connect(self) -> Any:
        import openai

        with self._lock:
            if self._client is None:
                key = os.environ.get(self._key_variable, "").strip()
                if not key and self._url == OPENAI_URL:
                    raise GistError(f"OpenAI needs a key. Set {self._key_variable}, or give your server's base URL.")
                self._client = openai.OpenAI(
                    base_url=self.endpoint.base_url,
                    api_key=key or "none",  # the client insists on one; local servers ignore it
                    timeout=self.endpoint.timeout,
                    max_retries=_RETRIES,  # the client backs off, and honours Retry-After
                )
            return self._client

    def _request_options(self, schema: dict[str, Any] | None) -> dict[str, Any]:
        options = {**self._options, "max_completion_tokens": self._options["max_tokens"]}
        if schema:
            options["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        with self._lock:
            return {name: value for name, value in options.items() if name not in self._refused}

    def _learn_refusal(self, error: Any, sent: dict[str, Any]) -> bool:
        """Whether the server refused an option that we can do without."""
        if error.status_code not in (400, 422, 501) or _OVERFLOW.search(error.message):
            return False
        for option, pattern in _REFUSABLE.items():
            if option not in sent or not re.search(pattern, error.message, re.I):
                continue
            with self._lock:
                if option.startswith("max_"):
                    if self._has_swapped_names:
                        return option in self._refused  # another thread has swapped them meanwhile
                    self._refused ^= {"max_tokens", "max_completion_tokens"}
                    self._has_swapped_names = True
                elif option not in self._refused:
                    self._refused.add(option)
                    warn(f"{self.endpoint.model} refuses `{option}`, so requests go without it.")
            return True
        return False

    def _explain(self, error: Any) -> GistError:
        detail = error.body.get("message") if isinstance(error.body, dict) else None
        detail = " ".join(str(detail or error.message).split())
        if key := os.environ.get(self._key_variable, "").strip():
            detail = detail.replace(key, "[key]")
        detail = detail[:300]
        status, model = error.status_code, self.endpoint.model
        if status in (401, 403):  # the server's own words may quote part of the key
            return GistError(f"{self._url} refused the API key (HTTP {status}). Check {self._key_variable}.")
        if status == 413 or _OVERFLOW.search(error.message):
            return GistError(f"A request is too long for the context of {model}. {self._overflow_fix} ({detail})")
        if status == 402 or error.code == "insufficient_quota":
            return GistError(f"The account at {self._url} has no credit left. Add some and run the command again.")
        is_about_the_model = status == 400 and re.search(
            r"model.*(not|invalid|unknown)|(invalid|unknown) model", detail, re.I
        )
        if status in (404, 405) or (is_about_the_model and not self._has_answered):
            return GistError(
                f"{self._url} does not serve '{model}' (HTTP {status}: {detail}). "
                "Check the model's name, and that the base URL ends in /v1."
            )
        return self._failure(f"HTTP {status}: {detail}")

    def _failure(self, cause: str) -> GistError:
        with self._lock:
            self._failures_in_a_row += 1
            if self._failures_in_a_row < _FAILURES_BEFORE_GIVING_UP:
                return RequestFailedError(cause)
        return CheckFailedError(
            f"{_FAILURES_BEFORE_GIVING_UP} requests in a row to {self._url} failed, the last with {cause}. "
            "The replies so far are stored: mend the server and run the command again."
        )

    def _accept(self, body: str, content: Any) -> dict[str, Any]:
        try:
            completion = json.loads(body)
            choice = completion["choices"][0]
            text = choice["message"].get("content") or ""
            if isinstance(text, list):
                text = "".join(part.get("text", "") for part in text)
            text = text[:MAX_REPLY_CHARACTERS].encode(errors="replace").decode()
            usage = completion.get("usage") or {}
            input_tokens = int(usage.get("prompt_tokens") or len(str(content)) / CHARACTERS_A_TOKEN)
            output_tokens = int(usage.get("completion_tokens") or len(text) / CHARACTERS_A_TOKEN)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure("a reply that is no chat completion (check the base URL)") from None
        with self._lock:
            self.usage.requests += 1
            self._has_answered, self._failures_in_a_row = True, 0
            if isinstance(content, str):
                self._watch_for_truncation(input_tokens, len(content))
        if self.price:
            self._budget.spend(self.price.of(input_tokens, output_tokens))
        is_cut_off = choice.get("finish_reason") == "length"
        return {"text": text, "input_tokens": input_tokens, "output_tokens": output_tokens, "is_cut_off": is_cut_off}

    def _watch_for_truncation(self, tokens: int, characters: int) -> None:
        """Ollama cuts a long prompt without a word. Prompts of different lengths then all count the same tokens."""
        if tokens > self._longest_prompts[0]:
            self._longest_prompts = tokens, set()
        most, lengths = self._longest_prompts
        if tokens == most >= _SMALLEST_CONTEXT and characters not in lengths:
            lengths.add(characters)
            if len(lengths) == _EQUAL_COUNTS_TO_WARN:
                warn(f"{self._url} seems to cut prompts to {most:,} tokens. {self._overflow_fix}")


def _without_credentials(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise GistError("The base URL must start with http:// or https://, as in http://localhost:8000/v1.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
