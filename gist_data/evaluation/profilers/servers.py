"""Opens an evaluation's chats, for its models and its judge, from its settings."""

import os
from pathlib import Path
from typing import Any

from gist_data.config import Endpoint
from gist_data.errors import GistError
from gist_data.evaluation.placeholders import check_system_prompt
from gist_data.evaluation.settings import Settings
from gist_data.llm.chat import Chat
from gist_data.llm.cost import Budget
from gist_data.llm.reply_store import RunScope
from gist_data.llm.target import KEY_OPTION, OPENAI_URL, is_same_server
from gist_data.storage.cache import Cache

JUDGE_KEY_VARIABLE = "GIST_DATA_JUDGE_API_KEY"
_JUDGE_MAX_TOKENS = 2_000


class Servers:
    """An evaluation's chats, which share one store of replies and one budget."""

    def __init__(self, settings: Settings, results: Path, budget: Budget | None = None) -> None:
        self.budget = budget or Budget(settings.budget)
        self.settings = settings
        self._results = results
        self._model_url = settings.base_url or os.environ.get("OPENAI_BASE_URL")

    def chat(self, model: str, *, to_lower: str) -> Chat:
        """Opens a new chat with the model. `to_lower` is the option that shortens a prompt."""
        settings = self.settings
        if settings.system:
            check_system_prompt(settings.system)
        endpoint = self._endpoint(
            model,
            self._model_url,
            settings.system,
            api_key_env=settings.api_key_env,
            max_tokens=settings.max_tokens if "max_tokens" in settings.model_fields_set else None,
            extra_body=settings.extra_body,
            headers=settings.headers,
        )
        return Chat(
            endpoint,
            self.replies(),
            max_tokens=settings.max_tokens,
            sampling=settings.model_dump(include={"temperature", "top_p", "seed"}, exclude_none=True),
            scope=RunScope(settings.name, settings.reuse_replies),
            overflow_fix=f"Lower {to_lower} or --max-tokens (now {settings.max_tokens}).",
            cut_prompt_fix=f"lower {to_lower}",
            cap_option="--max-tokens",
            price=settings.price(model),
            budget=self.budget,
        )

    def judge_chat(self, model: str) -> Chat:
        """The model's key and headers go only to the model's own server. Verdicts are reused by every run."""
        settings = self.settings
        shares_server = not settings.judge_base_url or is_same_server(settings.judge_base_url, self._model_url or "")
        judge_key_variable = settings.judge_api_key_env
        if not judge_key_variable and settings.judge_base_url and os.environ.get(JUDGE_KEY_VARIABLE):
            judge_key_variable = JUDGE_KEY_VARIABLE
        inherits = shares_server and not judge_key_variable
        headers = settings.judge_headers
        if inherits:
            judge_key_variable = settings.api_key_env
            headers = headers or settings.headers
        endpoint = self._endpoint(
            model,
            settings.judge_base_url or self._model_url,
            settings.judge_system,
            api_key_env=judge_key_variable,
            max_tokens=settings.judge_max_tokens,
            extra_body=settings.judge_extra_body,
            headers=headers,
        )
        return Chat(
            endpoint,
            self.replies(),
            max_tokens=_JUDGE_MAX_TOKENS,
            overflow_fix="Give the judge a context of 16,000 tokens or more.",
            cap_option="--judge-max-tokens",
            key_option=KEY_OPTION if inherits else "--judge-api-key-env",
            price=settings.price(model),
            budget=self.budget,
        )

    def replies(self) -> Cache:
        return Cache(self._results / "replies.db")

    def _endpoint(self, model: str, base_url: str | None, system: Path | None, **fields: Any) -> Endpoint:
        if not base_url:
            raise GistError(
                f"Say where '{model}' is served with --base-url, such as {OPENAI_URL} or http://localhost:8000/v1."
            )
        settings = self.settings
        return Endpoint(
            model=model,
            base_url=base_url,
            concurrency=settings.concurrency,
            timeout=settings.timeout,
            system=str(system) if system else None,
            **fields,
        )
