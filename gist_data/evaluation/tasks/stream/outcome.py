"""What the stream task keeps of each history."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from gist_data.evaluation.results import InTheDetails, Outcome


@dataclass(frozen=True)
class StepDetail:
    end: int  # how many events there have been
    status: str
    truth: list[str]
    named: list[tuple[str, str | None]]  # each name, and the category that it is read as
    state: str
    state_length: int
    were_notes_cut: bool


class StreamOutcome(Outcome):
    """`scores` has the score, and each measure that the history's planted topics allow."""

    step_scores: list[float] = Field(default_factory=list)
    kinds: list[str] = Field(default_factory=list)  # those that could be planted
    characters: int = 0  # read and written over all steps
    afresh_characters: int = 0  # the same, if each step had read all events so far and kept no state
    cut_notes: int = 0  # steps
    steps: InTheDetails[list[StepDetail]] = Field(default_factory=list)
    planted: InTheDetails[dict[str, str]] = Field(default_factory=dict)  # the topic, by kind

    def findings(self, category_names: dict[int, str]) -> dict[str, Any]:
        steps = [vars(step) | {"score": score} for step, score in zip(self.steps, self.step_scores, strict=False)]
        return {"steps": steps, "planted": self.planted}
