"""What a task must offer. The evaluator, the boards and the commands know tasks only through this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import Event
from gist_data.evaluation.profilers.chat import Estimate, Servers
from gist_data.evaluation.results import Outcome, Run
from gist_data.evaluation.settings import Settings

Profiler = Callable[[list[Event]], Any] | Path | None  # a function, a file of predictions, or the model of that name
ANSWER_KEY = "answer key"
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


@dataclass(frozen=True)
class Summary:
    """What a task makes of a board's runs."""

    setup: str  # ends the board's title
    marks: list[Marks]
    score_name: str = "score"
    notes: list[str] = field(default_factory=list)
    meanings: dict[str, str] = field(default_factory=dict)  # of the score and of the marks' columns


class Task(Protocol):
    baselines: ClassVar[tuple[str, ...]]
    benchmark: Benchmark
    cases: list[Case]  # those that it asks about

    def __init__(self, data: Path, settings: Settings, results: Path, servers: Servers) -> None: ...

    @property
    def options(self) -> set[str]:
        """Those of `Settings.TASK_OPTIONS` that it uses. Giving another gets a warning."""

    def run(self, model: str, profiler: Profiler) -> Run: ...

    def answer_key(self) -> Run | None:
        """The run of a profiler that reads the labels, where the data has any."""

    def estimate(self, model: str, profiler: Profiler) -> Estimate:
        """What a run would still send, with no request made."""

    @staticmethod
    def summarise(runs: Sequence[Run]) -> Summary:
        """From stored runs alone, with marks in their order."""
