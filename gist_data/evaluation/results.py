"""A results folder: one JSON file a run, with its settings and every verdict. Scores are computed from these."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from gist_data.errors import GistError
from gist_data.evaluation.metrics import Claim
from gist_data.files import digest, read_versioned, write_text
from gist_data.release.labels import LabelOrigin

RESULTS_FORMAT = 1


class Outcome(BaseModel):
    """One history in one run. With the status `error` it is unscored."""

    user_id: str
    cohort: str
    events: int
    status: str  # answered, empty, unparsable or error
    error: str | None = None
    replies: int = 0
    unparsable_replies: int = 0
    oracle: list[int] = []
    explicit_oracle: list[int] = []  # the part of the oracle that explicit positives alone support
    claims: list[Claim] = []
    cell: str | None = None  # the future task's fields
    retrieval: dict[str, float] = {}
    queries: list[str] = []


class Example(BaseModel):
    """A history as the page shows it."""

    user_id: str
    events: list[tuple[str, str, str]]  # item id, signal, text


class Run(BaseModel):
    format_version: int = RESULTS_FORMAT
    model: str
    board: dict[str, Any]  # what was measured, and how; only runs with equal boards are ranked together
    variant: dict[str, Any]  # what the model was given
    changes: list[str]  # where the variant differs from the defaults, for the row's label
    usage: dict[str, Any] = {}
    judge_usage: dict[str, Any] = {}
    labels: LabelOrigin | None = None
    left_out: int = 0  # histories with an empty oracle
    category_names: dict[int, str] = {}
    examples: list[Example] = []
    outcomes: list[Outcome]

    @property
    def board_id(self) -> str:
        """A new version with the same histories and labels is the same board."""
        return digest({name: value for name, value in self.board.items() if name != "data"})[:12]

    @property
    def id(self) -> str:
        return f"{self.board_id}-{digest(self.model, self.variant)[:12]}"

    @property
    def label(self) -> str:
        return f"{self.model} ({', '.join(self.changes)})" if self.changes else self.model

    def save(self, results: Path) -> None:
        write_text(results / "runs" / f"{self.id}.json", self.model_dump_json() + "\n")


def load_runs(results: Path) -> list[Run]:
    paths = sorted((results / "runs").glob("*.json"))
    if not paths:
        raise GistError(f"{results} holds no results. Name the folder that `gist-data evaluate --results` wrote.")
    runs = []
    for path in paths:
        try:
            runs.append(Run.model_validate(read_versioned(path, newest=RESULTS_FORMAT)))
        except ValidationError:
            raise GistError(f"{path} is damaged. Delete it and evaluate again; stored replies are reused.") from None
    return runs
