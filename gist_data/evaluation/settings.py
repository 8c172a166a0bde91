"""The settings of an evaluation. docs/scoring.md explains them."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from pydantic import AliasChoices, Field, FilePath, NonNegativeFloat, model_validator

from gist_data.config import ExtraBody, Headers, Section
from gist_data.config.endpoints import KeyVariable
from gist_data.errors import GistError
from gist_data.llm.cost import Price
from gist_data.storage.files import digest, read_text

EMBEDDING_JUDGE = "embedding"
POOLED = "pooled"


@dataclass(frozen=True)
class Variant:
    """What a profiler was given, as its run records it, and where that differs from the defaults."""

    values: dict[str, Any]
    changes: list[str]


class Settings(Section):
    # The settings that only some tasks use, with their flags.
    TASK_OPTIONS: ClassVar[dict[str, str]] = {
        "protocol": "--protocol",
        "judge": "--judge",
        "judge_base_url": "--judge-base-url",
        "judge_api_key_env": "--judge-api-key-env",
        "thresholds": "--threshold",
        "judge_system": "--judge-system",
        "judge_extra_body": "--judge-extra-body",
        "judge_headers": "--judge-header",
        "judge_max_tokens": "--judge-max-tokens",
        "oracle": "--oracle",
        "taxonomy": "--taxonomy",
        "k": "-k",
        "max_events": "--max-events",
        "keep": "--keep",
    }

    # What is measured. Runs that differ here are never ranked together.
    task: str = "interests"
    split: Literal["train", "validation", "test", "all"] = "test"
    n: int | None = Field(None, ge=1)
    protocol: Literal["evidence", "tags", "strict", "paper"] | None = None
    judge: str = EMBEDDING_JUDGE
    judge_system: FilePath | None = None
    judge_extra_body: ExtraBody = {}
    judge_max_tokens: int | None = Field(None, ge=1)
    thresholds: dict[str, float] = {}
    oracle: str | None = None
    taxonomy: FilePath | None = None
    embedding_model: str | None = None
    k: int = Field(20, ge=1, le=1_000)

    # What the model is given. Runs that differ here are rows of one table.
    prompt: FilePath | None = None
    chunk_size: int | None = Field(None, ge=1)
    max_events: int | None = Field(None, ge=1)
    keep: Literal["recent", "balanced"] = "recent"
    temperature: float = Field(0.0, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = None
    max_tokens: int = Field(4_000, ge=1)
    system: FilePath | None = None
    extra_body: ExtraBody = {}
    headers: Headers = Field({}, validation_alias=AliasChoices("headers", "header"))
    base_url: str | None = None

    # How it is run.
    name: str | None = Field(None, pattern=r"^\S([^\x00-\x1f]{0,198}\S)?$")
    api_key_env: KeyVariable | None = None
    judge_base_url: str | None = None
    judge_api_key_env: KeyVariable | None = None
    judge_headers: Headers = Field({}, validation_alias=AliasChoices("judge_headers", "judge_header"))
    concurrency: int = Field(8, ge=1, le=512)
    timeout: float = Field(300, gt=0)
    prices: dict[
        str, tuple[NonNegativeFloat, NonNegativeFloat]
    ] = {}  # for a million input and output tokens, by model or "*"
    budget: float | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.oracle and self.protocol != "paper":
            raise ValueError("--oracle belongs to --protocol paper; the others use the frozen oracle")
        for name, flag in self.TASK_OPTIONS.items():
            if name.startswith("judge_") and getattr(self, name) and self.judge == EMBEDDING_JUDGE:
                raise ValueError(f"{flag} needs --judge MODEL")
        return self

    def own_prompt(self) -> str | None:
        if not self.prompt:
            return None
        text = read_text(self.prompt)
        if "{history}" not in text:
            raise GistError(f"{self.prompt} needs {{history}} where the events go. {{rule}} is optional.")
        return text

    def variant(
        self, *, template: str | None = None, chunk_size: int | None = None, usual_chunk_size: int = 100
    ) -> Variant:
        """`template` is a chat model's prompt, and `chunk_size` is given where it shapes what the profiler sees."""
        names = (
            ["max_events", "keep"]
            if template is None
            else ["max_events", "keep", "temperature", "top_p", "seed", "max_tokens"]
        )
        values = self.model_dump(include=set(names))
        changes = [
            f"{name} {value}" for name, value in self.model_dump(include=set(names), exclude_defaults=True).items()
        ]
        if chunk_size is not None:
            values["chunk_size"] = chunk_size
            if chunk_size != usual_chunk_size:
                changes.insert(0, f"chunk_size {chunk_size}")
        if template is not None:
            values["prompt"] = template
            if self.prompt:
                changes.append(f"prompt {digest(template)[:6]}")
        return Variant(values, changes)

    def price(self, model: str) -> Price | None:
        rates = self.prices.get(model) or self.prices.get("*")
        if rates is None and self.budget is not None:
            raise GistError(f"--budget needs a price for {model}. Add --price INPUT,OUTPUT, for a million tokens.")
        return Price(*rates) if rates else None
