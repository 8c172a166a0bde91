"""A run as a row of a board."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gist_data.errors import GistError
from gist_data.evaluation.boards.scorecard import Scorecard
from gist_data.evaluation.results import Run, RunHeader
from gist_data.evaluation.stored.runs import parse_run


@dataclass(eq=False)
class Row:
    marks: Scorecard
    label: str
    rank: int | None = None  # one more than the rows that are surely higher; None where it is not ranked

    @property
    def run(self) -> RunHeader:
        return self.marks.run

    @property
    def score(self) -> float | None:
        return self.marks.document["score"]

    @property
    def interval(self) -> list[float] | None:
        return self.marks.document["score_interval"]

    @property
    def segments(self) -> dict[str, dict[str, Any]]:
        return self.marks.document.get("segments", {})

    @property
    def unscored(self) -> int:
        return self.marks.document["errors"] + self.marks.document["refused"]

    @property
    def is_usable(self) -> bool:
        return not self.unscored and not self.marks.is_mostly_unreadable

    @property
    def reach(self) -> float:
        return self.marks.reach

    @cached_property
    def document(self) -> dict[str, Any]:
        return self.marks.document | {"label": self.label} | self.marks.figures


@dataclass(eq=False, kw_only=True)
class StoredRow(Row):
    """The row of a run that a results folder holds."""

    path: Path  # of the run's file
    sha256: str  # of that file, as it was read
    key: str  # of its scorecard, which changes whenever the scorecard could

    def read_again(self) -> Run:
        """Returns the whole run. A file that has changed is refused, or what is made of it would get a wrong key."""
        content = self.path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise GistError(f"{self.path} changed while it was being read. Run `gist-data leaderboard` on its results.")
        return parse_run(content, self.path)


def distinct_labels(runs: Sequence[RunHeader]) -> list[str]:
    """Returns a label for each of one board's runs. Where one name was asked in several places, each says where."""
    runs_by_label = Counter(run.label for run in runs)
    served_runs_by_label = Counter(run.label for run in runs if run.is_of_a_chat_model)
    labels = []
    for run in runs:
        is_the_only_served_one = run.is_of_a_chat_model and served_runs_by_label[run.label] == 1
        if runs_by_label[run.label] == 1 or is_the_only_served_one:
            labels.append(run.label)
        else:
            labels.append(f"{run.label} ({_place(run)})")
    return [
        f"{label} {run.id[-6:]}" if labels.count(label) > 1 else label for run, label in zip(runs, labels, strict=True)
    ]


def _place(run: RunHeader) -> str:
    if url := run.variant.get("base_url"):
        return url
    return run.id[-6:] if run.is_of_a_chat_model else "predictions"
