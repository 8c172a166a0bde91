"""What a protocol decides, and the one loop that marks answers for the evaluator, the audits and the leakage test."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.tasks.interests.answers import Answer, Answers, Interest, names_in
from gist_data.evaluation.tasks.interests.asking import InterestsAsking
from gist_data.evaluation.tasks.interests.metrics import Scores
from gist_data.evaluation.tasks.interests.outcome import Claim, InterestsOutcome
from gist_data.evidence import EXPLICIT_POSITIVE
from gist_data.llm.concurrency import run_concurrently


@dataclass(frozen=True)
class Verdict:
    """`scores` are stored where the claims alone do not give them."""

    claims: list[Claim]
    scores: dict[str, float] = field(default_factory=dict)


class Protocol(ABC):
    board_marks: ClassVar[dict[str, int]] = {}  # a corrected protocol gets boards of its own
    takes_bare_names: ClassVar[bool] = False
    reasons: ClassVar[tuple[str, ...]]  # why an interest is not verified

    def __init__(self, benchmark: Benchmark, judge: Judge) -> None:
        self.benchmark = benchmark
        self.judge = judge

    @staticmethod
    @abstractmethod
    def asking(benchmark: Benchmark, users_prompt: str | None = None, chunk_size: int | None = None) -> InterestsAsking:
        """Returns how a chat model is asked under this protocol."""

    @abstractmethod
    def prepare(self, names: list[str]) -> None:
        """Hears all the names ahead, to work on them together."""

    @abstractmethod
    def verify(self, case: Case, interests: list[Interest]) -> Verdict: ...

    @staticmethod
    @abstractmethod
    def score(outcome: InterestsOutcome) -> Scores: ...

    @staticmethod
    def judge_load(benchmark: Benchmark, *, claims: int, cited: int) -> Load:
        """Estimates the load of an LLM judge that reads every citation, and a line-up for every claim."""
        line_length = sum(map(len, benchmark.catalogue.texts)) / len(benchmark.catalogue.texts) + 7
        return Load(2 * claims, (cited + 55 * claims) * line_length, 3 * cited + 30 * claims)

    def mark(self, cases: Sequence[Case], answers: Answers) -> list[InterestsOutcome]:
        if self.takes_bare_names:
            answers = [answer.with_bare_names() if isinstance(answer, Answer) else answer for answer in answers]
        self.prepare(names_in(answers))
        outcomes = run_concurrently(
            lambda index: self._outcome(cases[index], answers[index]),
            range(len(cases)),
            concurrency=self.judge.concurrency,
            label="Scoring",
        )
        return [
            outcome if isinstance(outcome, InterestsOutcome) else InterestsOutcome.failed(case, outcome)
            for case, outcome in zip(cases, outcomes, strict=True)
        ]

    def _outcome(self, case: Case, answer: Answer | RequestFailedError) -> InterestsOutcome:
        if isinstance(answer, RequestFailedError):
            raise answer
        verdict = self.verify(case, answer.interests)
        categories, counts = self.benchmark.category_counts(case.history)
        explicit = categories[counts[:, EXPLICIT_POSITIVE] >= self.benchmark.rule.explicit_positives].tolist()
        return InterestsOutcome.of(
            case,
            status=answer.status,
            replies=answer.replies,
            unparsable_replies=answer.unparsable_replies,
            raw_replies=list(answer.raw_replies),
            unreadable_reply=answer.unreadable_reply,
            claims=verdict.claims,
            scores=verdict.scores,
            oracle=sorted(case.oracle),
            explicit_oracle=sorted(case.oracle.intersection(explicit)),
        )
