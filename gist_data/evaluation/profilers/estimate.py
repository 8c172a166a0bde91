"""What a run would send and cost, for --dry-run."""

import math
from dataclasses import dataclass
from typing import Any

from gist_data.evaluation.settings import Settings
from gist_data.llm.cost import CHARACTERS_A_TOKEN


@dataclass(frozen=True)
class Load:
    """Requests that are yet to be sent."""

    requests: int = 0
    characters: float = 0
    output_tokens: int = 0

    def __add__(self, other: "Load") -> "Load":
        return Load(
            self.requests + other.requests, self.characters + other.characters, self.output_tokens + other.output_tokens
        )


@dataclass
class Estimate:
    model: str
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # None where the model has no price
    judge: "Estimate | None" = None

    @property
    def document(self) -> dict[str, Any]:
        document = {name: value for name, value in vars(self).items() if name != "judge"}
        if self.judge:
            document["judge"] = self.judge.document
        return document


def estimate_of(model: str, load: Load, settings: Settings) -> Estimate:
    if not load.characters:  # a function is called, and is sent no tokens
        return Estimate(model, load.requests, 0, 0, cost=0)
    input_tokens = math.ceil(load.characters / CHARACTERS_A_TOKEN)
    price = settings.price(model)
    cost = price.of(input_tokens, load.output_tokens) if price else None
    return Estimate(model, load.requests, input_tokens, load.output_tokens, cost)
