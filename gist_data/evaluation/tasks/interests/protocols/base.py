"""What a protocol decides, and the one loop that marks answers for the evaluator, the audits and the leakage test."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.results import JudgeCheck
from gist_data.evaluation.tasks.interests.answers import Answer, Answers, Interest
from gist_data.evaluation.tasks.interests.asking import InterestsAsking
from gist_data.evaluation.tasks.interests.metrics import Scores
from gist_data.evaluation.tasks.interests.name_limit import first_words
from gist_data.evaluation.tasks.interests.outcome import Claim, InterestsOutcome, Uncited
from gist_data.evaluation.tasks.interests.profile import Profile, ProfileReader
from gist_data.evidence import EXPLICIT_POSITIVE
from gist_data.llm.concurrency import run_concurrently

JudgeT = TypeVar("JudgeT", bound=Judge)
_FEWEST_EXPECTED_CLAIMS = 3


@dataclass(frozen=True)
class Verdict:
    """`scores` are stored where the claims alone do not give them."""

    claims: list[Claim]
    scores: dict[str, float] = field(default_factory=dict)
    uncited: list[Uncited] = field(default_factory=list)
    dislikes: list[Claim] | None = None  # None where the protocol sets them aside


class Protocol(ABC, Generic[JudgeT]):
    takes_bare_names: ClassVar[bool] = False
    reads_citations: ClassVar[bool] = True
    can_list_categories: ClassVar[bool] = False
    reasons: ClassVar[tuple[str, ...]]  # why an interest is not verified

    def __init__(self, benchmark: Benchmark, judge: JudgeT) -> None:
        self.benchmark = benchmark
        self.judge = judge
        self.reader = ProfileReader.of(benchmark)

    @classmethod
    @abstractmethod
    def asking(
        cls,
        benchmark: Benchmark,
        users_prompt: str | None = None,
        chunk_size: int | None = None,
        list_categories: bool | None = None,
    ) -> InterestsAsking:
        """Returns how a chat model is asked under this protocol. By default the benchmark decides on the list."""

    @abstractmethod
    def verify(self, case: Case, interests: list[Interest]) -> Verdict: ...

    @staticmethod
    def score(outcome: InterestsOutcome) -> Scores:
        return Scores.stored_in(outcome)

    @staticmethod
    def board_marks(benchmark: Benchmark) -> dict[str, int]:
        """A corrected protocol gets boards of its own."""
        return {}

    @staticmethod
    def scorable(benchmark: Benchmark, cases: list[Case]) -> list[Case]:
        """Returns those of the cases that the protocol can score."""
        return [case for case in cases if case.oracle]

    @classmethod
    def judge_load(cls, benchmark: Benchmark, questions: Sequence[Question]) -> Load:
        """Estimates the load of an LLM judge that reads every citation, and a line-up for every claim."""
        claims, cited = expected_claims(questions), sum(len(question.shown.liked) for question in questions)
        line_length = sum(map(len, benchmark.catalogue.texts)) / len(benchmark.catalogue.texts) + 7
        return Load(2 * claims, (cited + 55 * claims) * line_length, 3 * cited + 30 * claims)

    @staticmethod
    def check_judge(benchmark: Benchmark, judge: JudgeT, cases: Sequence[Case]) -> JudgeCheck | None:
        """Tries the judge on some of the cases, where the scores rest on the judge alone."""
        return None

    def prepare(self, names: list[str]) -> None:
        """Hears all the names ahead, to work on them together."""

    def mark(self, cases: Sequence[Case], answers: Answers) -> list[InterestsOutcome]:
        names = []
        for case, answer in zip(cases, answers, strict=True):
            if isinstance(answer, Answer):
                names += self.reader.read(self._with_bare_names(answer).stated, case.history).names
        self.prepare(names)

        def mark_one(index: int) -> InterestsOutcome:
            if isinstance(answer := answers[index], RequestFailedError):
                raise answer
            return self.mark_one(cases[index], answer)

        outcomes = run_concurrently(mark_one, range(len(cases)), concurrency=self.judge.concurrency, label="Scoring")
        return [
            outcome if isinstance(outcome, InterestsOutcome) else InterestsOutcome.failed(case, outcome)
            for case, outcome in zip(cases, outcomes, strict=True)
        ]

    def mark_one(self, case: Case, answer: Answer) -> InterestsOutcome:
        """Marks one answer in memory. It raises RequestFailedError where the judge gave no verdict."""
        answer = self._with_bare_names(self._without_prose(answer))
        profile = self.reader.read(answer.stated, case.history)
        verdict = self._verify_profile(case, profile)
        scores, has_no_interest = verdict.scores, self._has_no_interest(case)
        if has_no_interest and not (profile.likes or answer.bare_names or answer.status == "unparsable"):
            scores = dict.fromkeys(scores, 1.0)
        claims_in_vain = bool(answer.bare_names) or not all(claim.is_verified for claim in verdict.claims)
        unread = [*profile.unread, *(profile.dislikes if verdict.dislikes is None else ())]
        if not answer.prose:  # or its pieces would pass for names
            unread += map(Interest, map(first_words, answer.bare_names))
        return InterestsOutcome.of(
            case,
            status=answer.status,
            replies=answer.replies,
            unparsable_replies=answer.unparsable_replies,
            raw_replies=list(answer.raw_replies),
            unreadable_reply=answer.unreadable_reply,
            prose=None if answer.raw_replies else answer.prose,
            claims=verdict.claims,
            scores=scores,
            uncited=verdict.uncited,
            signal_counts=case.history.signal_flags()[1].sum(axis=0).tolist(),
            has_no_interest=has_no_interest,
            has_invented=has_no_interest and claims_in_vain,
            dislikes=verdict.dislikes or [],
            disliked=[] if verdict.dislikes is None else sorted(self._disliked(case)),
            cut_names=profile.cut_from,
            unread_names=[interest.name for interest in unread],
            **self._oracle_fields(case),
        )

    def _with_bare_names(self, answer: Answer) -> Answer:
        return answer.with_bare_names() if self.takes_bare_names else answer

    def _without_prose(self, answer: Answer) -> Answer:
        """A protocol that takes prose turns it into names here."""
        return answer

    def _verify_profile(self, case: Case, profile: Profile) -> Verdict:
        """A protocol that marks dislikes adds them here."""
        return self.verify(case, profile.likes)

    def _has_no_interest(self, case: Case) -> bool:
        """Says whether the right answer is none, under a protocol that rewards that."""
        return False

    def _disliked(self, case: Case) -> frozenset[int]:
        return self.benchmark.dislikes_of(case.history) if self.benchmark.category_names else frozenset()

    def _oracle_fields(self, case: Case) -> dict[str, Any]:
        categories, counts = self.benchmark.category_counts(case.history)
        counts_of = dict(zip(categories.tolist(), counts.tolist(), strict=True))
        oracle, enough = sorted(case.oracle), self.benchmark.rule.explicit_positives
        labelled = [category for category in oracle if category in counts_of]  # all, but for an oracle from a file
        return {
            "oracle": oracle,
            "explicit_oracle": [category for category in labelled if counts_of[category][EXPLICIT_POSITIVE] >= enough],
            "oracle_counts": [counts_of[category] for category in oracle] if labelled == oracle else [],
        }


def expected_claims(questions: Sequence[Question]) -> int:
    return sum(max(len(question.case.oracle), _FEWEST_EXPECTED_CLAIMS) for question in questions)
