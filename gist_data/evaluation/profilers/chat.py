"""Chat models in an evaluation: where they are served, what they used, and what they would."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gist_data.config import Endpoint
from gist_data.credentials import masked
from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.settings import Settings, Variant
from gist_data.llm.chat import Chat
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.cost import CHARACTERS_A_TOKEN, Budget
from gist_data.llm.target import KEY_OPTION, OPENAI_URL, is_same_server
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest

JUDGE_KEY_VARIABLE = "GIST_DATA_JUDGE_API_KEY"
_JUDGE_MAX_TOKENS = 2_000


@dataclass
class Load:
    """Requests that are yet to be sent."""

    requests: int = 0
    characters: float = 0
    output_tokens: int = 0

    def add(self, characters: float, output_tokens: int) -> None:
        self.requests += 1
        self.characters += characters
        self.output_tokens += output_tokens


@dataclass
class Estimate:
    model: str
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # None with no price
    judge: "Estimate | None" = None

    @property
    def document(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "judge"}
        return own | {"judge": self.judge.document} if self.judge else own


class Servers:
    """An evaluation's chats, which share one store of replies and one budget."""

    def __init__(self, settings: Settings, results: Path) -> None:
        self.budget = Budget(settings.budget)
        self._settings = settings
        self._results = results
        self._model_url = settings.base_url or os.environ.get("OPENAI_BASE_URL")

    def chat_for(self, model: str, profiler: object, *, to_lower: str) -> Chat | None:
        """None for a baseline, a function or a file."""
        return None if profiler is not None or model.startswith("baseline/") else self.chat(model, to_lower=to_lower)

    def chat(self, model: str, *, to_lower: str) -> Chat:
        """`to_lower` is the option that shortens a prompt."""
        settings = self._settings
        return Chat(
            self.endpoint(model),
            self._replies(),
            max_tokens=settings.max_tokens,
            sampling=settings.model_dump(include={"temperature", "top_p", "seed"}, exclude_none=True),
            overflow_fix=f"Lower {to_lower} or --max-tokens (now {settings.max_tokens}).",
            price=settings.price(model),
            budget=self.budget,
        )

    def endpoint(self, model: str) -> Endpoint:
        settings = self._settings
        return self._endpoint(
            model,
            self._model_url,
            settings.system,
            api_key_env=settings.api_key_env,
            extra_body=settings.extra_body,
            headers=settings.headers,
        )

    def judge_chat(self) -> Chat:
        """The model's key and headers go only to the model's own server."""
        settings = self._settings
        shares_server = not settings.judge_base_url or is_same_server(settings.judge_base_url, self._model_url or "")
        own_key = settings.judge_api_key_env
        if not own_key and settings.judge_base_url and os.environ.get(JUDGE_KEY_VARIABLE):
            own_key = JUDGE_KEY_VARIABLE
        inherits = shares_server and not own_key
        endpoint = self._endpoint(
            settings.judge,
            settings.judge_base_url or self._model_url,
            settings.judge_system,
            api_key_env=settings.api_key_env if inherits else own_key,
            extra_body=settings.judge_extra_body,
            headers=settings.judge_headers or (settings.headers if inherits else {}),
        )
        return Chat(
            endpoint,
            self._replies(),
            max_tokens=settings.judge_max_tokens or _JUDGE_MAX_TOKENS,
            overflow_fix="Give the judge a context of 16,000 tokens or more.",
            key_option=KEY_OPTION if inherits else "--judge-api-key-env",
            price=settings.price(settings.judge),
            budget=self.budget,
        )

    def estimate(self, model: str, load: Load) -> Estimate:
        if not load.requests:
            return Estimate(model, 0, 0, 0, cost=0)
        input_tokens, price = math.ceil(load.characters / CHARACTERS_A_TOKEN), self._settings.price(model)
        cost = price.of(input_tokens, load.output_tokens) if price else None
        return Estimate(model, load.requests, input_tokens, load.output_tokens, cost)

    def _replies(self) -> Cache:
        return Cache(self._results / "replies.db")

    def _endpoint(self, model: str, base_url: str | None, system: Path | None, **fields: Any) -> Endpoint:
        if not base_url:
            raise GistError(
                f"Say where '{model}' is served with --base-url, such as {OPENAI_URL} or http://localhost:8000/v1."
            )
        settings = self._settings
        return Endpoint(
            model=model,
            base_url=base_url,
            concurrency=settings.concurrency,
            timeout=settings.timeout,
            system=str(system) if system else None,
            **fields,
        )


def ask_all(
    chat: Chat, requests: Sequence[Sequence[tuple[str, dict[str, Any]]]]
) -> list[list[str] | RequestFailedError]:
    """For each history's prompts and schemas, the replies or the first failure. All share one queue."""
    queue, endpoint = [request for own in requests for request in own], chat.endpoint
    replies = iter(
        run_concurrently(lambda own: chat.ask(*own), queue, concurrency=endpoint.concurrency, label=endpoint.model)
    )
    by_history: list[list[Any]] = [[next(replies) for _ in own] for own in requests]
    return [next((reply for reply in own if isinstance(reply, RequestFailedError)), own) for own in by_history]


def usage_of(chat: Chat | None) -> dict[str, Any]:
    if chat is None:
        return {}
    cost = chat.price.of(chat.usage.input_tokens, chat.usage.output_tokens) if chat.price else None
    return {**asdict(chat.usage), "cost": cost}


def run_fields(variant: Variant, chat: Chat | None) -> dict[str, Any]:
    """What a run records of how its profiler was asked. The same name at another URL is another model."""
    if chat is None:
        return {"variant": variant.values, "changes": variant.changes}
    additions = masked(chat.target.additions)
    return {
        "variant": variant.values | additions | {"base_url": chat.target.public_url},
        "changes": [*variant.changes, *(f"{name} {digest(value)[:6]}" for name, value in additions.items())],
        "sent": chat.sent,
        "usage": usage_of(chat),
    }
