"""A run: one profiler's settings and verdicts on a task. Scores are computed from these."""

import codecs
import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from gist_data.errors import GistError, RefusedError, RequestFailedError
from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.language import without_language
from gist_data.release.labels import LabelOrigin
from gist_data.storage.files import digest, read_versioned, write_text

# Format 1 called an outcome's scores `retrieval`. Format 2 had no attempt, and no latency or models in its usage.
RESULTS_FORMAT = 3

Value = TypeVar("Value")
InTheDetails = Annotated[Value, Field(exclude=True)]  # too large for the run's own file


@dataclass
class Claim:
    """The verdict on one interest for one category. With no category, the interest is a category of its own."""

    interest: str
    category_id: int | None
    is_verified: bool
    reason: str | None = None  # why it is not verified
    correct: int = 0  # its specificity, with `out_of`
    out_of: int = 0
    cited: InTheDetails[list[str] | None] = None  # ids
    kept: InTheDetails[list[str] | None] = None
    missed: InTheDetails[dict[str, str] | None] = None  # why each of the others does not count
    misses: dict[str, int] = field(default_factory=dict)  # how many for each reason; on an interest's first claim
    read_as: int | None = None  # the category that the judge took the name for

    @property
    def group(self) -> int | str:
        return self.interest if self.category_id is None else self.category_id


class Outcome(BaseModel):
    """One history in one run. With the status `error` it is unscored."""

    user_id: str
    cohort: str
    segment: str | None = None
    events: int
    status: str  # answered, empty, unparsable or error
    error: str | None = None
    is_refused: bool = False  # the error is a filter's or the model's refusal
    raw_replies: InTheDetails[list[str]] = Field(default_factory=list)
    unreadable_reply: InTheDetails[str | None] = None  # the first, for a warning
    replies: int = 0
    unparsable_replies: int = 0
    oracle: list[int] = Field(default_factory=list)
    explicit_oracle: list[int] = Field(default_factory=list)  # what explicit positives alone support
    claims: list[Claim] = []
    cell: str | None = None  # which of a task's questions about the history this is
    scores: dict[str, float] = Field({}, validation_alias=AliasChoices("scores", "retrieval"))  # by name or slice
    queries: list[str] = []

    @classmethod
    def of(cls, case: Case, **fields: Any) -> Self:
        history = case.history
        return cls(user_id=history.id, cohort=case.cohort, segment=case.segment, events=len(history), **fields)

    @classmethod
    def failed(cls, case: Case, failure: RequestFailedError, **fields: Any) -> Self:
        return cls.of(case, status="error", error=str(failure), is_refused=isinstance(failure, RefusedError), **fields)

    @property
    def shown_status(self) -> str:
        return "refused" if self.is_refused else self.status


class Example(BaseModel):
    """One of the five histories whose events a run without details holds."""

    user_id: str
    events: list[tuple[str, str, str]]  # item id, signal, text


class Run(BaseModel):
    format_version: int = RESULTS_FORMAT
    model: str
    name: str | None = None  # its label, where the user gave one
    attempt_name: str | None = None  # under which it was marked as started
    started_at: float | None = None  # in Unix seconds, which say which attempt under a name is the latest
    board: dict[str, Any]  # what was measured, and how; only runs with equal boards are ranked together
    variant: dict[str, Any]  # what the model was given
    changes: list[str]  # where the variant differs from the defaults, for the row's label
    sent: dict[str, Any] = {}  # what went with a chat model's prompts
    judge_sent: dict[str, Any] = {}
    usage: dict[str, Any] = {}
    judge_usage: dict[str, Any] = {}
    labels: LabelOrigin | None = None
    left_out: int = 0  # histories with an empty oracle
    category_names: dict[int, str] = {}
    examples: list[Example] = []
    details: str | None = None  # the folder with its replies and citations
    outcomes: list[Outcome]

    @property
    def board_id(self) -> str:
        """A new version with the same histories and labels is the same board."""
        return digest({name: value for name, value in self.board.items() if name != "data"})[:12]

    @property
    def id(self) -> str:
        """A run replaces the one with the same id, also one from before our prompt named a language."""
        variant = {name: without_language(value) if name == "prompt" else value for name, value in self.variant.items()}
        return f"{self.board_id}-{(digest(self.name) if self.name else digest(self.model, variant))[:12]}"

    @property
    def label(self) -> str:
        return self.name or (f"{self.model} ({', '.join(self.changes)})" if self.changes else self.model)

    @property
    def is_complete(self) -> bool:
        return all(outcome.status != "error" for outcome in self.outcomes)

    @property
    def is_mostly_unreadable(self) -> bool:
        """By histories, or by replies where a history takes several."""
        scored = [outcome for outcome in self.outcomes if outcome.status != "error"]
        histories = sum(outcome.status == "unparsable" for outcome in scored)
        replies = sum(outcome.unparsable_replies for outcome in scored)
        return 2 * histories > len(scored) or 2 * replies > sum(outcome.replies for outcome in scored)

    @property
    def is_usable(self) -> bool:
        """As a baseline, or to pass a gate."""
        return self.is_complete and not self.is_mostly_unreadable

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json() + "\n")

    @classmethod
    def read(cls, path: Path) -> Self:
        with contextlib.suppress(ValidationError):
            run = cls.model_validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
            if run.format_version <= RESULTS_FORMAT:
                return run
        read_versioned(path, newest=RESULTS_FORMAT)  # for its more exact refusals
        raise GistError(f"{path} is no run's file, or is damaged. Delete it and evaluate again, with --reuse-replies.")
