"""A results folder: one JSON file a run, with its settings and every verdict. Scores are computed from these."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.data.history import History
from gist_data.release.labels import LabelOrigin
from gist_data.storage.files import digest, read_versioned, write_text

RESULTS_FORMAT = 2  # format 1 called an outcome's scores `retrieval`
_EXAMPLE_EVENTS = 1_000


@dataclass
class Claim:
    """The verdict on one interest for one category. With no category, the interest is a category of its own."""

    interest: str
    category_id: int | None
    is_verified: bool
    reason: str | None = None  # why it is not verified
    correct: int = 0  # its specificity, with `out_of`
    out_of: int = 0
    cited: list[str] | None = None  # ids, stored for a few histories only
    kept: list[str] | None = None
    missed: dict[str, str] | None = None  # why each of the others does not count
    misses: dict[str, int] = field(default_factory=dict)  # how many for each reason; on an interest's first claim
    read_as: int | None = None  # the category that the judge took the name for

    @property
    def group(self) -> int | str:
        return self.interest if self.category_id is None else self.category_id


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
    cell: str | None = None  # which of a task's questions about the history this is
    scores: dict[str, float] = Field({}, validation_alias=AliasChoices("scores", "retrieval"))  # by name or slice
    queries: list[str] = []

    @classmethod
    def of(cls, case: Case, **fields: Any) -> Self:
        return cls(user_id=case.history.id, cohort=case.cohort, events=len(case.history), **fields)


class Example(BaseModel):
    """A history as the page shows it."""

    user_id: str
    events: list[tuple[str, str, str]]  # item id, signal, text

    @classmethod
    def of(cls, history: History) -> Self:
        events = history.part(slice(_EXAMPLE_EVENTS)).events()
        return cls(user_id=history.id, events=[(event.item_id, event.signal, event.text) for event in events])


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

    @property
    def is_complete(self) -> bool:
        return all(outcome.status != "error" for outcome in self.outcomes)

    def save(self, results: Path) -> None:
        write_text(results / "runs" / f"{self.id}.json", self.model_dump_json() + "\n")

    def save_as_ceiling(self, results: Path) -> None:
        write_text(ceiling_path(results, self.board_id), self.model_dump_json() + "\n")


def ceiling_path(results: Path, board_id: str) -> Path:
    """The answer key's run, which is kept apart since it is never ranked."""
    return results / "ceilings" / f"{board_id}.json"


def load_runs(results: Path) -> list[Run]:
    paths = sorted((results / "runs").glob("*.json"))
    if not paths:
        raise GistError(f"{results} holds no results. Name the folder that `gist-data evaluate --results` wrote.")
    return list(map(_load, paths))


def load_ceiling(results: Path, board_id: str) -> Run | None:
    path = ceiling_path(results, board_id)
    return _load(path) if path.exists() else None


def _load(path: Path) -> Run:
    try:
        return Run.model_validate(read_versioned(path, newest=RESULTS_FORMAT))
    except ValidationError:
        raise GistError(f"{path} is damaged. Delete it and evaluate again; stored replies are reused.") from None
