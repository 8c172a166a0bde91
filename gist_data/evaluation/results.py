"""A run: one profiler's settings and outcomes on a task. Scores are computed from these.

stored/runs.py reads and writes them, and is all that knows their file's format.
"""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, SerializeAsAny
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from gist_data.errors import RefusedError, RequestFailedError
from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.language import without_language
from gist_data.release.labels import LabelOrigin
from gist_data.storage.files import digest

Value = TypeVar("Value")
OutcomeT = TypeVar("OutcomeT", bound="Outcome")
InTheDetails = Annotated[Value, Field(exclude=True)]  # too large for the run's own file
WhereGiven = Annotated[Value, Field(exclude_if=lambda value: not value)]  # in the file only where it says something
_LEAST_LEAD_OF_A_JUDGE = 0.25


class Outcome(BaseModel):
    """What came of one question, as far as all tasks agree. A task that keeps more has its own subclass."""

    user_id: str
    cohort: str
    segment: str | None = None
    events: int
    repeat: WhereGiven[int] = 0  # counted from 0
    status: str  # answered, empty, unparsable or error. With an error, the history is unscored.
    error: str | None = None
    is_refused: bool = False  # the error is a filter's or the model's refusal
    raw_replies: InTheDetails[list[str]] = Field(default_factory=list)
    unreadable_reply: InTheDetails[str | None] = None  # the first, for a warning
    replies: int = 0
    unparsable_replies: int = 0
    scores: dict[str, float] = Field(default_factory=dict)  # by name or slice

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

    def findings(self, category_names: dict[int, str]) -> dict[str, Any]:
        """Returns the task's own fields of the history's details, which `explain` and the leaderboard's page show."""
        return {}


class Example(BaseModel):
    """A history whose events the run's own file holds, for a run that has no details."""

    user_id: str
    events: list[tuple[str, str, str]]  # item id, signal, text


class Usage(TypedDict, total=False):
    """What a chat model used in a run. A function has only `requests` and `latency`, and other profilers nothing."""

    requests: int
    input_tokens: int
    output_tokens: int
    cut_off_replies: int
    cost: float | None
    latency: float | None  # the median reply's, in seconds
    reported_models: dict[str, int]  # replies, by the model that the server named in them


class JudgeCheck(BaseModel):
    """How a judge did on questions whose answers are known."""

    basis: Literal["labels", "texts"]  # the names were the categories' own, or the opening words of items
    asked: int  # histories
    answered: int
    accepts_right: float | None  # the share of a name's own items that it accepted
    accepts_others: float | None
    error: str | None = None  # the first

    @property
    def is_weak(self) -> bool:
        if self.accepts_right is None or self.accepts_others is None:
            return True
        return self.accepts_right - self.accepts_others < max(_LEAST_LEAD_OF_A_JUDGE, self.accepts_others)

    @property
    def document(self) -> dict[str, Any]:
        return self.model_dump() | {"is_weak": self.is_weak, "in_words": self.in_words}

    @property
    def in_words(self) -> str:
        if self.accepts_right is None or self.accepts_others is None:
            return f"The judge could not be checked, so do not trust these scores. The cause: {self.error}."
        names, own_items = "the categories' own names", "the items with that label"
        if self.basis == "texts":
            names, own_items = "items' opening words as names, for lack of labels,", "those very items"
        histories = "one history" if self.answered == 1 else f"{self.answered} histories"
        sentences = [
            f"Check of the judge: given {names} on {histories}, it accepted {self.accepts_right:.0%} "
            f"of {own_items} and {self.accepts_others:.0%} of the others."
        ]
        if self.error:
            sentences.append(f"It gave no verdict on {self.asked - self.answered} more: {self.error}.")
        if self.is_weak:
            sentences.append("These rates are close, so the scores are mostly noise. Use a stronger judge.")
        return " ".join(sentences)


class RunHeader(BaseModel):
    """All of a run but its outcomes. It is small, however many histories the run has."""

    model: str
    name: str | None = None  # its label, where the user gave one
    attempt_name: str | None = None  # under which it was marked as started
    started_at: float | None = None  # in Unix seconds, which say which attempt under a name is the latest
    written_at: float = Field(0, exclude=True)  # the time of the file that it was read from
    board: dict[str, Any]  # what was measured, and how; only runs with equal boards are ranked together
    variant: dict[str, Any]  # what the model was given
    changes: list[str]  # where the variant differs from the defaults, for the row's label
    sent: dict[str, Any] = {}  # what went with a chat model's prompts
    judge_sent: dict[str, Any] = {}
    usage: Usage = {}
    judge_usage: Usage = {}
    judge_check: WhereGiven[JudgeCheck | None] = None
    sensitive_subjects: WhereGiven[list[str]] = []  # those whose claims were counted
    labels: LabelOrigin | None = None
    left_out: int = 0  # histories that the task could not ask about
    category_names: dict[int, str] = {}
    examples: list[Example] = []
    details: str | None = None  # the folder with its replies and citations

    @property
    def board_id(self) -> str:
        """A new version with the same histories and labels is the same board."""
        return digest({name: value for name, value in self.board.items() if name != "data"})[:12]

    @property
    def id(self) -> str:
        """A run replaces the one with the same id. The line of our prompt that names a language does not count."""
        if self.name:
            return f"{self.board_id}-{digest(self.name)[:12]}"
        variant = dict(self.variant)
        if "prompt" in variant:
            variant["prompt"] = without_language(variant["prompt"])
        return f"{self.board_id}-{digest(self.model, variant)[:12]}"

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        if self.changes:
            return f"{self.model} ({', '.join(self.changes)})"
        return self.model

    @property
    def is_real(self) -> bool:
        """Says whether its histories are real users'. Its board then has the id of their release, as `real_of`."""
        return "real_of" in self.board

    @property
    def is_of_a_chat_model(self) -> bool:
        return "input_tokens" in self.usage


class Run(RunHeader):
    outcomes: list[SerializeAsAny[Outcome]]

    @property
    def repeats(self) -> int:
        return 1 + max((outcome.repeat for outcome in self.outcomes), default=0)

    def outcomes_of(self, kind: type[OutcomeT]) -> list[OutcomeT]:
        """Returns the outcomes as the task's own type, which they all have."""
        return [outcome for outcome in self.outcomes if isinstance(outcome, kind)]

    @property
    def is_complete(self) -> bool:
        return all(outcome.status != "error" for outcome in self.outcomes)

    @property
    def is_mostly_unreadable(self) -> bool:
        """Counts histories, and also replies, since a history may take several."""
        scored = [outcome for outcome in self.outcomes if outcome.status != "error"]
        unreadable_histories = sum(outcome.status == "unparsable" for outcome in scored)
        unreadable_replies = sum(outcome.unparsable_replies for outcome in scored)
        replies = sum(outcome.replies for outcome in scored)
        return 2 * unreadable_histories > len(scored) or 2 * unreadable_replies > replies

    @property
    def is_usable(self) -> bool:
        """Says whether the run may serve as a baseline, or pass a gate."""
        return self.is_complete and not self.is_mostly_unreadable
