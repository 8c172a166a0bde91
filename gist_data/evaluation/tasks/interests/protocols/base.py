"""What a protocol decides, and the one loop that marks answers for the evaluator, the audits and the leakage test."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.results import Claim, Outcome
from gist_data.evaluation.tasks.interests.answers import Answer, Answers, Interest, names_in
from gist_data.evaluation.tasks.interests.asking import Asking
from gist_data.evaluation.tasks.interests.metrics import Scores
from gist_data.evidence import EXPLICIT_POSITIVE
from gist_data.llm.concurrency import run_concurrently

EXAMPLES = 5  # the histories whose citations are stored


class Protocol(ABC):
    reasons: ClassVar[tuple[str, ...]]  # why an interest is not verified

    def __init__(self, benchmark: Benchmark, judge: Judge) -> None:
        self.benchmark = benchmark
        self.judge = judge

    @staticmethod
    @abstractmethod
    def asking(benchmark: Benchmark, own_prompt: str | None = None, chunk_size: int | None = None) -> Asking:
        """How a chat model is asked."""

    @abstractmethod
    def prepare(self, names: list[str]) -> None:
        """Hears all the names ahead, to work on them together."""

    @abstractmethod
    def verify(self, case: Case, interests: list[Interest]) -> list[Claim]: ...

    @staticmethod
    @abstractmethod
    def score(outcome: Outcome) -> Scores: ...

    def mark(self, cases: Sequence[Case], answers: Answers) -> list[Outcome]:
        self.prepare(names_in(answers))
        outcomes = run_concurrently(
            lambda index: self._outcome(cases[index], answers[index], is_example=index < EXAMPLES),
            range(len(cases)),
            concurrency=self.judge.concurrency,
            label="Scoring",
        )
        return [
            outcome if isinstance(outcome, Outcome) else Outcome.of(case, status="error", error=str(outcome))
            for case, outcome in zip(cases, outcomes, strict=True)
        ]

    def _outcome(self, case: Case, answer: Answer | RequestFailedError, *, is_example: bool) -> Outcome:
        if isinstance(answer, RequestFailedError):
            raise answer
        claims = self.verify(case, answer.interests)
        if not is_example:
            for claim in claims:
                claim.cited = claim.kept = None
        categories, counts = self.benchmark.category_counts(case.history)
        explicit = categories[counts[:, EXPLICIT_POSITIVE] >= self.benchmark.rule.explicit_positives].tolist()
        return Outcome.of(
            case,
            status=answer.status,
            replies=answer.replies,
            unparsable_replies=answer.unparsable_replies,
            claims=claims,
            oracle=sorted(case.oracle),
            explicit_oracle=sorted(case.oracle.intersection(explicit)),
        )
