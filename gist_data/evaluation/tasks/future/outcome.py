"""What the future task keeps of each question."""

from typing import Any

from pydantic import Field

from gist_data.evaluation.results import InTheDetails, Outcome

Listed = list[tuple[str, str, bool]]  # each item's id and text, and whether it is on the other list too


class FutureOutcome(Outcome):
    cell: str  # which cohorts the history belongs to, and which side of the cut-off was asked about
    queries: list[str] = Field(default_factory=list)
    retrieved: InTheDetails[Listed] = Field(default_factory=list)
    liked_next: InTheDetails[Listed] = Field(default_factory=list)

    def findings(self, category_names: dict[int, str]) -> dict[str, Any]:
        return {"queries": self.queries, "retrieved": self.retrieved, "liked_next": self.liked_next}
