"""Chat models in an evaluation: where they are served, what they used, and what they would."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gist_data.config import Endpoint
from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.settings import Settings
from gist_data.llm.chat import OPENAI_URL, Chat
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.cost import CHARACTERS_A_TOKEN, Budget
from gist_data.storage.cache import Cache

JUDGE_KEY_VARIABLE = "GIST_DATA_JUDGE_API_KEY"
_JUDGE_MAX_TOKENS = 2_000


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

    def chat_for(self, model: str, profiler: object, *, to_lower: str) -> Chat | None:
        """None for a baseline, a function or a file."""
        return None if profiler is not None or model.startswith("baseline/") else self.chat(model, to_lower=to_lower)

    def chat(self, model: str, *, to_lower: str) -> Chat:
        """`to_lower` is the option that shortens a prompt."""
        settings = self._settings
        return Chat(
            self._endpoint(model, settings.base_url),
            self._replies(),
            max_tokens=settings.max_tokens,
            sampling=settings.model_dump(include={"temperature", "top_p", "seed"}, exclude_none=True),
            overflow_fix=f"Lower {to_lower} or --max-tokens (now {settings.max_tokens}).",
            price=settings.price(model),
            budget=self.budget,
        )

    def judge_chat(self) -> Chat:
        """The model's key goes only to the model's own server."""
        settings = self._settings
        shares_server = settings.judge_base_url in (None, settings.base_url) and JUDGE_KEY_VARIABLE not in os.environ
        return Chat(
            self._endpoint(settings.judge, settings.judge_base_url or settings.base_url),
            self._replies(),
            max_tokens=_JUDGE_MAX_TOKENS,
            overflow_fix="Give the judge a context of 16,000 tokens or more.",
            key_variable="OPENAI_API_KEY" if shares_server else JUDGE_KEY_VARIABLE,
            price=settings.price(settings.judge),
            budget=self.budget,
        )

    def estimate(self, model: str, *, requests: int, characters: float, output_tokens: int) -> Estimate:
        input_tokens = math.ceil(characters / CHARACTERS_A_TOKEN)
        if not requests:
            return Estimate(model, 0, input_tokens, output_tokens, cost=0)
        price = self._settings.price(model)
        return Estimate(
            model, requests, input_tokens, output_tokens, price.of(input_tokens, output_tokens) if price else None
        )

    def _replies(self) -> Cache:
        return Cache(self._results / "replies.db")

    def _endpoint(self, model: str, base_url: str | None) -> Endpoint:
        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        if not base_url:
            raise GistError(
                f"Say where '{model}' is served with --base-url, such as {OPENAI_URL} or http://localhost:8000/v1."
            )
        settings = self._settings
        return Endpoint(model=model, base_url=base_url, concurrency=settings.concurrency, timeout=settings.timeout)


def ask_all(
    chat: Chat, prompts: Sequence[Sequence[str]], schema: dict[str, Any]
) -> list[list[str] | RequestFailedError]:
    """Each history's replies, or its first failure. All share one queue, so a long history holds up no other."""
    queue = [prompt for own in prompts for prompt in own]
    replies = iter(
        run_concurrently(
            lambda prompt: chat.ask(prompt, schema),
            queue,
            concurrency=chat.endpoint.concurrency,
            label=chat.endpoint.model,
        )
    )
    by_history: list[list[Any]] = [[next(replies) for _ in own] for own in prompts]
    return [next((reply for reply in own if isinstance(reply, RequestFailedError)), own) for own in by_history]


def usage_of(chat: Chat | None) -> dict[str, Any]:
    if chat is None:
        return {}
    cost = chat.price.of(chat.usage.input_tokens, chat.usage.output_tokens) if chat.price else None
    return {**asdict(chat.usage), "cost": cost}
