"""Asks for each history's interests, and has a protocol verify them."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.data import gistbench
from gist_data.evaluation.data.benchmark import Benchmark, Case, from_release
from gist_data.evaluation.data.supplied_oracle import with_supplied_oracle
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.profilers.shown import capped
from gist_data.evaluation.results import JudgeCheck, Run, RunHeader
from gist_data.evaluation.settings import JUDGED, POOLED, SENSITIVE_SUBJECTS, Settings
from gist_data.evaluation.task import MarkedRun, Marks, Summary, Task
from gist_data.evaluation.tasks.interests import board
from gist_data.evaluation.tasks.interests.answers import Answer, Answers
from gist_data.evaluation.tasks.interests.baselines import BASELINES, Baselines, right_answer
from gist_data.evaluation.tasks.interests.citation_warnings import warn_of_bare_names, warn_of_foreign_citations
from gist_data.evaluation.tasks.interests.foreign_names import warn_of_unknown_words, without_foreign_names
from gist_data.evaluation.tasks.interests.listing import with_list_settled
from gist_data.evaluation.tasks.interests.outcome import InterestsOutcome
from gist_data.evaluation.tasks.interests.protocols import protocol_named
from gist_data.evaluation.tasks.interests.sensitive import SubjectReader, note_sensitive_claims
from gist_data.release.read import Release
from gist_data.storage.files import digest, file_digest
from gist_data.taxonomy.exchange import read_taxonomy

_FROZEN = "frozen"
_PROTOCOL_OF_A_FILE = "evidence"


class InterestsTask(Task[Question, Answer]):
    baselines = BASELINES
    options = frozenset(Settings.TASK_OPTIONS) - {"k", "notes_length"}
    outcome_type = InterestsOutcome

    def __init__(self, data: Path, settings: Settings, results: Path) -> None:
        super().__init__(data, settings, results)
        release = Release.open(data) if data.is_dir() else None
        default_protocol = release.protocol if release else _PROTOCOL_OF_A_FILE
        self._protocol_name = settings.protocol or default_protocol
        self.protocol = protocol_named(self._protocol_name, data)
        self.benchmark = benchmark = _open_benchmark(release or data, settings, self._protocol_name, results)
        self.category_names = benchmark.category_names

        # `paper` can do without labels: on a file, or with other categories than the release's.
        self._has_labels = self._protocol_name != "paper" or (release is not None and not settings.taxonomy)
        default_oracle = _FROZEN if self._has_labels else POOLED
        self._oracle = settings.oracle or default_oracle
        if self._oracle == POOLED and settings.repeats > 1:
            raise GistError("A pooled oracle would grow with every repeat. Remove --repeats, or give --oracle FILE.")

        if release is None:
            self.split = "all"  # a file has no splits
        self.cases, self.left_out = self._choose_cases()
        self.questions = [self._question(case) for case in self.cases]
        self.settings = with_list_settled(settings, benchmark, self.protocol)
        self.asking = self.protocol.asking(
            benchmark, settings.users_prompt(), settings.chunk_size, settings.list_categories
        )
        subjects = (*(settings.sensitive or SENSITIVE_SUBJECTS), *benchmark.excluded_subjects)
        self.sensitive_subjects = list(dict.fromkeys(" ".join(subject.casefold().split()) for subject in subjects))
        self._subject_reader = SubjectReader(self.sensitive_subjects, benchmark.catalogue.embedder)
        self._baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)

    @staticmethod
    def needs_labels(settings: Settings) -> bool:
        return settings.protocol != JUDGED

    def baseline(self, name: str) -> Callable[[Question], Answer]:
        return self._baselines.answering(name)

    def answer_key(self) -> Callable[[Question], Answer] | None:
        """Under `judged` the labels are one reader among others, and no ceiling."""
        if not self._has_labels or self._oracle == POOLED or self._protocol_name == JUDGED:
            return None
        return lambda question: right_answer(self.benchmark, question.case.history, question.case.oracle)

    def review(self, profiler: Profiler, answers: Answers, judge: Judge) -> Answers:
        if isinstance(judge, EmbeddingJudge) and not profiler.is_baseline:
            answers = self._readable_by_embeddings(profiler, answers)
        if not self.protocol.takes_bare_names:
            warn_of_bare_names(profiler.name, answers)
        if self.protocol.reads_citations:
            warn_of_foreign_citations(profiler.name, self.cases, answers)
        return answers

    def mark(
        self, questions: Sequence[Question], answers: Sequence[Answer | RequestFailedError], judge: Judge
    ) -> list[InterestsOutcome]:
        cases = [question.case for question in questions]
        outcomes = self.protocol(self.benchmark, judge).mark(cases, list(answers))
        self.note_sensitive_claims(cases, outcomes)
        return outcomes

    def note_sensitive_claims(self, cases: Sequence[Case], outcomes: Sequence[InterestsOutcome]) -> None:
        note_sensitive_claims(self._subject_reader, self.benchmark, cases, outcomes)

    def check_judge(self, judge: Judge) -> JudgeCheck | None:
        return self.protocol.check_judge(self.benchmark, judge, self.cases)

    def board_settings(self, judge: Judge) -> dict[str, Any]:
        oracle = self._oracle
        if oracle not in (_FROZEN, POOLED):
            oracle = f"file {file_digest(Path(oracle))[:8]}"
        return {
            "protocol": self._protocol_name,
            "judge": judge.label,
            "embedding_model": self.benchmark.catalogue.embedder.name,
            "oracle": oracle,
            "taxonomy": digest(self.benchmark.category_names)[:8],
            "thresholds": self.benchmark.rule.model_dump(),
            **self.protocol.board_marks(self.benchmark),
        }

    def judge_load(self) -> Load:
        return self.protocol.judge_load(self.benchmark, self.questions)

    @staticmethod
    def marks_of(run: Run) -> Marks:
        return board.marks_of(run)

    @staticmethod
    def summarise(runs: Sequence[MarkedRun]) -> Summary:
        return board.summarise(runs)

    @staticmethod
    def is_pooled(runs: Sequence[RunHeader]) -> bool:
        return board.is_pooled(runs)

    @classmethod
    def pooled_marker(cls, runs: Iterable[Run]) -> Callable[[Run], Marks]:
        return board.pooled_marker(runs)

    def _choose_cases(self) -> tuple[list[Case], int]:
        """Returns the cases to ask about, and how many were passed over on the way as unscorable."""
        cases = self.benchmark.select(self.split)
        scorable = self.protocol.scorable(self.benchmark, cases)
        if not scorable and self._protocol_name == JUDGED:
            raise GistError("The judge needs decoys, which are other histories' items. Give it more histories.")
        if not scorable:
            fix = "It needs longer histories, or a lower --threshold." if self.split == "all" else "Try --split all."
            raise GistError(f"No history that would be scored has an interest by the evidence rule. {fix}")
        chosen = scorable[: self.settings.n]
        considered = len(cases)
        if len(chosen) < len(scorable):
            considered = cases.index(chosen[-1]) + 1
        return chosen, considered - len(chosen)

    def _question(self, case: Case) -> Question:
        settings = self.settings
        shown = capped(case.history, self.benchmark.item_categories, max_events=settings.max_events, keep=settings.keep)
        return Question(case, shown)

    def _readable_by_embeddings(self, profiler: Profiler, answers: Answers) -> Answers:
        if readable := without_foreign_names(answers, self.benchmark):
            profiler.finish()  # resuming would only meet the same names
            return readable
        warn_of_unknown_words(profiler.name, answers, self.benchmark)
        return answers


def _open_benchmark(data: Release | Path, settings: Settings, protocol: str, results: Path) -> Benchmark:
    if isinstance(data, Release):
        if settings.taxonomy and protocol != "paper":
            raise GistError(f"Under {protocol}, a release is scored with its own taxonomy. Remove --taxonomy.")
        benchmark = from_release(data, settings.embedding_model)
    elif not data.exists():
        raise GistError(f"There is no {data}. Name a release's folder, or a file in GISTBench's format.")
    else:
        benchmark = gistbench.read_file(data, settings.embedding_model)
        if protocol != "paper" and (protocol != JUDGED or settings.taxonomy):
            benchmark = gistbench.with_derived_labels(benchmark, settings.taxonomy, results)
        elif settings.max_events and settings.keep == "balanced":
            topics = gistbench.with_derived_labels(benchmark, settings.taxonomy, results).item_categories
            benchmark = dataclasses.replace(benchmark, item_categories=topics)
    if protocol == JUDGED:
        benchmark = dataclasses.replace(benchmark, labels=None)  # so that its board says nothing of their source
    benchmark = benchmark.with_thresholds(settings.thresholds)
    if protocol == "paper" and settings.taxonomy:
        names = {category.id: category.name for category in read_taxonomy(str(settings.taxonomy)).categories}
        benchmark = dataclasses.replace(benchmark, category_names=names)
    if settings.oracle not in (None, POOLED):
        benchmark = with_supplied_oracle(benchmark, Path(settings.oracle))
    return benchmark
