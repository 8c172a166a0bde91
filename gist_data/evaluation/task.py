"""What a task must offer: questions, and marks for their answers. The runner and the boards know only this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple

from gist_data.errors import GistError, RequestFailedError, suggest
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.profilers.asking import AnswerT, Asking
from gist_data.evaluation.profilers.base import Profiler, QuestionT
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.repeats import Repeats
from gist_data.evaluation.results import JudgeCheck, Outcome, Run, RunHeader
from gist_data.evaluation.settings import Settings

Cell = float | int | str | None


@dataclass(frozen=True)
class Marks:
    """What a task makes of one stored run."""

    outcomes: list[Outcome]  # those that rank it, at most one a history
    scores: dict[str, float]  # by history, where it was scored
    figures: dict[str, Any]  # the task's own fields of the run's row in leaderboard.json
    columns: dict[str, Cell]  # shown beside the score
    tables: dict[str, dict[str, Cell]]  # shown below the ranking, by title and column
    parts: dict[str, dict[str, float | None]] = field(default_factory=dict)  # of each score, by history and name
    faults: Mapping[str, Mapping[str, float]] = field(
        default_factory=dict
    )  # what `compare` can gate on, by name and history
    is_ranked: bool = True  # where it is not, a note of the summary says why
    tallies: dict[str, Any] = field(default_factory=dict)  # what the summary's notes need of the outcomes, as JSON
    repeats: Repeats | None = None  # the boards set this


class MarkedRun(NamedTuple):
    """What a task's summary is given of each run. It has no outcomes, so that older runs need not be read again."""

    run: RunHeader
    figures: dict[str, Any]
    tallies: dict[str, Any]


@dataclass(frozen=True)
class Summary:
    """What a task says of a whole board."""

    setup: str  # ends the board's title
    score_name: str = "score"
    notes: list[str] = field(default_factory=list)
    meanings: dict[str, str] = field(default_factory=dict)  # of the score and of the marks' columns
    warnings: list[str] = field(default_factory=list)  # reasons to distrust the whole board
    why_below_1: str = ""  # of the answer key's summary: why it scores less than 1, where it does


class Task(ABC, Generic[QuestionT, AnswerT]):
    """A task never sends a request, chooses a profiler or stores a run. The runner does all three for it."""

    baselines: ClassVar[tuple[str, ...]] = ()
    options: ClassVar[frozenset[str]] = frozenset()  # those of `Settings.TASK_OPTIONS` that it uses
    learns_from_others: ClassVar[bool] = False  # its baselines are trained on histories that it does not ask about
    outcome_type: ClassVar[type[Outcome]] = Outcome
    predictions_refusal: str | None = None  # the message, where no file of predictions can answer it
    page_script: ClassVar[Path | None] = None  # it adds a view of a history to `taskViews` in histories.js

    # A subclass sets these in its constructor.
    benchmark: Benchmark
    cases: list[Case]  # those whose events the leaderboard's page can show
    questions: Sequence[QuestionT]
    asking: Asking[AnswerT]

    def __init__(self, data: Path, settings: Settings, results: Path) -> None:
        """`data` is a release's folder or a file. Labels that a task derives for a file may be kept in `results`."""
        self.settings = settings
        self.split: str = settings.split
        self.left_out = 0  # histories that it could not ask about
        self.category_names: dict[int, str] = {}  # for the category ids in its outcomes
        self.sensitive_subjects: list[str] = []  # those whose claims its outcomes count

    @staticmethod
    def needs_labels(settings: Settings) -> bool:
        """Says whether it can ask only about items with a sure label. Real users' other items are then left out."""
        return True

    @abstractmethod
    def mark(
        self, questions: Sequence[QuestionT], answers: Sequence[AnswerT | RequestFailedError], judge: Judge
    ) -> Sequence[Outcome]:
        """Returns the outcomes of these answers. `Outcome.failed` makes the one for an answer that did not come."""

    @staticmethod
    @abstractmethod
    def marks_of(run: Run) -> Marks:
        """Scores one stored run. The marks are kept, so they must follow from the run alone."""

    @staticmethod
    @abstractmethod
    def summarise(runs: Sequence[MarkedRun]) -> Summary:
        """Describes one board."""

    @staticmethod
    def is_pooled(runs: Sequence[RunHeader]) -> bool:
        """Says whether the scores of a board's runs depend on each other. They then come from `pooled_marker`."""
        return False

    @classmethod
    def pooled_marker(cls, runs: Iterable[Run]) -> Callable[[Run], Marks]:
        """Reads all of a pooled board's runs, one at a time, and returns the function that scores each of them."""
        return cls.marks_of

    @staticmethod
    def tables_of(findings: dict[str, Any]) -> list[dict[str, Any]]:
        """Returns the `columns` and `rows` of each table that `explain` prints of an outcome's findings."""
        return []

    def board_settings(self, judge: Judge) -> dict[str, Any]:
        """Returns what must agree, beyond the data and the split, for two runs to be ranked together."""
        return {}

    def baseline(self, name: str) -> Callable[[QuestionT], AnswerT]:
        """Returns the function behind one of `baselines`. It may read only what a question shows."""
        raise GistError(f"The {self.settings.task} task has no {name}. {suggest(name, self.baselines)}")

    def answer_key(self) -> Callable[[QuestionT], AnswerT] | None:
        """Returns a function that answers from the labels, where there are any. Its score is the board's ceiling."""
        return None

    def review(
        self, profiler: Profiler, answers: list[AnswerT | RequestFailedError], judge: Judge
    ) -> list[AnswerT | RequestFailedError]:
        """Warns of answers that look like a mistake in the setup, and fails those that cannot be marked fairly."""
        return answers

    def check_judge(self, judge: Judge) -> JudgeCheck | None:
        """Tries the judge on questions whose answers are known, where the scores rest on the judge alone."""
        return None

    def judge_load(self) -> Load:
        """Estimates what an LLM judge would be sent in one run."""
        return Load()
