"""What the probes task keeps of each history's set."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from gist_data.evaluation.results import InTheDetails, Outcome


@dataclass(frozen=True)
class ProbeDetail:
    kind: str
    is_interest: bool
    has_passed: bool
    claimed_as: str | None  # the name of the interest that claims the planted topic
    planted: list[tuple[int, str, str, str, str, int]]  # each event's place, item id, text, category, signal and time


class ProbesOutcome(Outcome):
    """A probe is the history's events with `kept_items`, and the planted ones put in at their places."""

    kept_items: InTheDetails[list[str]] = Field(default_factory=list)
    probes: InTheDetails[list[ProbeDetail]] = Field(default_factory=list)

    def findings(self, category_names: dict[int, str]) -> dict[str, Any]:
        return {"kept_items": self.kept_items, "probes": list(map(vars, self.probes))}
