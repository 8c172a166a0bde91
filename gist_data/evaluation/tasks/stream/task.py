"""Gives a profiler each history in steps, and marks its answer at every one by the events so far."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.judges.base import CatalogueJudge, Judge
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.results import Run
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.task import MarkedRun, Marks, Summary, Task
from gist_data.evaluation.tasks.interests.foreign_names import without_foreign_names
from gist_data.evaluation.tasks.interests.listing import with_list_settled
from gist_data.evaluation.tasks.interests.protocols.tags import Tags
from gist_data.evaluation.tasks.stream import board
from gist_data.evaluation.tasks.stream.asking import StreamAsking, Updates
from gist_data.evaluation.tasks.stream.baselines import BASELINES, Baselines
from gist_data.evaluation.tasks.stream.marking import Marker
from gist_data.evaluation.tasks.stream.outcome import StreamOutcome
from gist_data.evaluation.tasks.stream.steps import STEPS, Stream, StreamMaker
from gist_data.release.read import Release

_JUDGE_OPTIONS = {name for name in Settings.TASK_OPTIONS if name.startswith("judge")}
_REVISION_OF_TAGS = 2  # by which names are read, also on a release that is older than this task


@dataclass(frozen=True)
class StreamQuestion(Question):
    stream: Stream


class StreamTask(Task[StreamQuestion, Updates]):
    baselines = BASELINES
    options = frozenset({*_JUDGE_OPTIONS, "thresholds", "list_categories", "notes_length", "event_template"})
    outcome_type = StreamOutcome
    predictions_refusal = (
        "The steps are made at evaluation time, so a file cannot answer them. Use a model or a function."
    )
    page_script = Path(__file__).with_name("steps.js")
    asking: StreamAsking

    def __init__(self, data: Path, settings: Settings, results: Path) -> None:
        super().__init__(data, settings, results)
        if not data.is_dir():
            raise GistError("--task stream needs a release, whose labels say what each item is about. Name its folder.")
        benchmark = from_release(Release.open(data), settings.embedding_model).with_thresholds(settings.thresholds)
        self.benchmark = benchmark = dataclasses.replace(benchmark, scoring_revision=_REVISION_OF_TAGS)
        self.settings = with_list_settled(settings, benchmark, Tags)
        self.asking = StreamAsking.of(benchmark, settings)
        self._baselines = Baselines(benchmark.catalogue, benchmark.used_category_names, benchmark.rule)

        maker = StreamMaker(benchmark)
        questions = []
        for case in benchmark.select(settings.split)[: settings.n]:
            stream = maker.stream(case)
            planted = dataclasses.replace(case, history=stream.history, oracle=stream.truth[-1])
            questions.append(StreamQuestion(planted, stream.history, stream))
        self.questions, self.cases = questions, [question.case for question in questions]

    def baseline(self, name: str) -> Callable[[StreamQuestion], Updates]:
        if name not in BASELINES:
            return super().baseline(name)
        return lambda question: self.asking.call(self._baselines.named(name), question.shown)

    def answer_key(self) -> Callable[[StreamQuestion], Updates]:
        names = self.benchmark.category_names
        return lambda question: self.asking.read_result(
            question.shown, [[names[category] for category in sorted(truth)] for truth in question.stream.truth]
        )

    def review(
        self, profiler: Profiler, answers: list[Updates | RequestFailedError], judge: Judge
    ) -> list[Updates | RequestFailedError]:
        """A history is unscored if the embedding judge cannot read the script of any of its steps."""
        if profiler.is_baseline or not isinstance(judge, EmbeddingJudge):
            return answers
        answered = {index: updates for index, updates in enumerate(answers) if isinstance(updates, Updates)}
        steps = without_foreign_names([step.answer for one in answered.values() for step in one.steps], self.benchmark)
        if steps is None:
            return answers
        profiler.finish()  # resuming would only meet the same names
        owners = (index for index in answered for _ in range(STEPS))
        failures = {index: step for index, step in zip(owners, steps, strict=True) if isinstance(step, GistError)}
        return [failures.get(index, updates) for index, updates in enumerate(answers)]

    def mark(
        self, questions: Sequence[StreamQuestion], answers: Sequence[Updates | RequestFailedError], judge: Judge
    ) -> list[StreamOutcome]:
        marker = Marker(Tags(self.benchmark, cast(CatalogueJudge, judge)), self.asking)
        return marker.mark([question.case for question in questions], [one.stream for one in questions], answers)

    def board_settings(self, judge: Judge) -> dict[str, Any]:
        return {
            "steps": STEPS,
            "judge": judge.label,
            "embedding_model": self.benchmark.catalogue.embedder.name,
            "thresholds": self.benchmark.rule.model_dump(),
        }

    def judge_load(self) -> Load:
        return Tags.judge_load(self.benchmark, self.questions)

    @staticmethod
    def marks_of(run: Run) -> Marks:
        return board.marks_of(run)

    @staticmethod
    def summarise(runs: Sequence[MarkedRun]) -> Summary:
        return board.summarise(runs)

    @staticmethod
    def tables_of(findings: dict[str, Any]) -> list[dict[str, Any]]:
        rows = [
            [
                number,
                step["end"],
                f"{step['score']:.2f}",
                "; ".join(step["truth"]),
                "; ".join(name for name, _ in step["named"]) or step["status"],
                step["state"],
            ]
            for number, step in enumerate(findings.get("steps", ()), start=1)
        ]
        return [
            {"columns": ["planted", "topic"], "rows": list(map(list, findings.get("planted", {}).items()))},
            {"columns": ["step", "events", "score", "true interests", "named", "state"], "rows": rows},
        ]
