"""Tokens, prices and a budget."""

import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from gist_data.llm.reply import Reply

CHARACTERS_A_TOKEN = 3.3  # for estimates; ids and hashtags cost more than prose does


@dataclass
class Usage:
    """Tokens of the replies that were used, stored ones too. `requests` counts only those sent now."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cut_off_replies: int = 0
    seconds: list[float] = field(default_factory=list)  # that each reply took
    reported_models: Counter[str] = field(default_factory=Counter)  # replies, by the model that they name

    def add(self, reply: Reply) -> None:
        self.input_tokens += reply.input_tokens
        self.output_tokens += reply.output_tokens
        self.cut_off_replies += reply.is_cut_off
        if reply.seconds is not None:
            self.seconds.append(reply.seconds)
        if reply.model:
            self.reported_models[reply.model] += 1


@dataclass
class Budget:
    """What new requests may cost. Those in flight when it runs out still finish."""

    limit: float | None = None
    spent: float = 0
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def spend(self, cost: float) -> None:
        with self._lock:
            self.spent += cost

    @property
    def is_spent(self) -> bool:
        return self.limit is not None and self.spent >= self.limit


@dataclass(frozen=True)
class Price:
    """What a million input and a million output tokens cost."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


def reported_tokens(completion: dict[str, Any]) -> dict[str, int]:
    usage = completion["usage"] if isinstance(completion.get("usage"), dict) else {}
    return {name: int(count) for name, count in usage.items() if isinstance(count, int | float) and 0 < count < 1e12}


def billed_tokens(request: dict[str, Any], completion: Any) -> tuple[int, int]:
    """Returns the input and output tokens, estimated where the server gives none.

    Gemini counts reasoning only in the total.
    """
    completion = completion if isinstance(completion, dict) else {}
    stated = reported_tokens(completion)
    prompts = "".join(str(message["content"]) for message in request["messages"])
    input_tokens = stated.get("prompt_tokens", int(len(prompts) / CHARACTERS_A_TOKEN))
    output_tokens = stated.get("completion_tokens", int(len(str(completion.get("choices", ""))) / CHARACTERS_A_TOKEN))
    return input_tokens, max(output_tokens, stated.get("total_tokens", 0) - input_tokens)
