"""The `paper` protocol, comparable with GISTBench 0.1.0: only the cited items are examined."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.judges.base import CatalogueJudge
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.asking import InterestsAsking, NewestFirstAsking
from gist_data.evaluation.tasks.interests.metrics import Scores, groundedness, score
from gist_data.evaluation.tasks.interests.outcome import InterestsOutcome
from gist_data.evaluation.tasks.interests.profile import ProfileReader
from gist_data.evaluation.tasks.interests.prompt import (
    CHUNK_SIZE,
    TASK,
    limits_in_words,
    support_in_words,
)
from gist_data.evaluation.tasks.interests.protocols.base import Protocol, Verdict
from gist_data.evaluation.tasks.interests.protocols.citations import (
    HIDDEN_ITEMS,
    LINEUP_ITEMS,
    REASONS,
    identify,
    judge_citations,
    sample,
)
from gist_data.evidence import SIGNALS, UNASSIGNED, EvidenceRule
from gist_data.storage.files import content_seed

JOINED_ORACLE_SIZE = "joined_oracle_size"
_POOL_ITEMS = 1_000
_NAMES_A_REQUEST = 40


def is_verified(kept_counts: NDArray, rule: EvidenceRule, signals: Collection[int]) -> bool:
    """Says whether the kept items have support and stay within the limits, by the signals that the data set has."""
    counts = kept_counts * [signal in signals for signal in range(len(SIGNALS))]
    return bool(rule.has_support(counts) and not rule.breaks_limit(counts))


class Paper(Protocol[CatalogueJudge]):
    reasons = REASONS

    def __init__(self, benchmark: Benchmark, judge: CatalogueJudge) -> None:
        super().__init__(benchmark, judge)
        self.reader = ProfileReader(is_revised=False)  # GISTBench takes every name for a like
        # Clearing 1,000 pool items for every interest would cost an LLM more than all else together.
        self._overlap = judge if isinstance(judge, EmbeddingJudge) else EmbeddingJudge(benchmark.catalogue)
        self._categories = {number: name for number, name in benchmark.category_names.items() if number != UNASSIGNED}
        self._pool = sample(
            np.arange(len(benchmark.catalogue.ids)), _POOL_ITEMS, np.random.default_rng(content_seed(benchmark.id))
        )

    @classmethod
    def asking(
        cls,
        benchmark: Benchmark,
        users_prompt: str | None = None,
        chunk_size: int | None = None,
        list_categories: bool | None = None,
    ) -> InterestsAsking:
        rule, signals = benchmark.rule, benchmark.signals
        sentences = [support_in_words(rule, signals)]
        if limits := limits_in_words(rule, signals):
            sentences.append(f"Leave out a topic with more than {limits} items.")
        return NewestFirstAsking(
            (users_prompt or TASK).replace("{rule}", "\n".join(sentences)), chunk_size or CHUNK_SIZE
        )

    @staticmethod
    def score(outcome: InterestsOutcome) -> Scores:
        """Recall is measured against the oracle joined with the categories that this run verified."""
        return score(outcome.claims, oracle_size=int(outcome.scores[JOINED_ORACLE_SIZE]))

    @staticmethod
    def board_marks(benchmark: Benchmark) -> dict[str, int]:
        return {"revision": 2}

    @staticmethod
    def scorable(benchmark: Benchmark, cases: list[Case]) -> list[Case]:
        return cases

    def prepare(self, names: list[str]) -> None:
        self._overlap.prepare(names)
        if self._overlap is self.judge:
            self.benchmark.catalogue.embedder.prepare(list(self._categories.values()))

    def verify(self, case: Case, interests: list[Interest]) -> Verdict:
        benchmark, history = self.benchmark, case.history
        judged = judge_citations(history, interests, self.judge)
        claims = []
        for citations, category in zip(judged, self._mapped([interest.name for interest in interests]), strict=True):
            if is_verified(citations.kept_counts, benchmark.rule, benchmark.signals):
                reason = None
            elif benchmark.rule.breaks_limit(citations.kept_counts):
                reason = "disliked"
            else:
                reason = citations.why_unsupported(benchmark.rule)
            claims.append(citations.claim(history, category, reason))

        overlaps = np.zeros(len(self._pool), dtype=bool)
        for citations in judged:
            overlaps |= self._overlap.relevant(citations.interest.name, self._pool) | np.isin(
                self._pool, citations.items
            )
        grounded = groundedness(claims)
        for claim, citations in zip(claims, judged, strict=True):
            if grounded[claim.group]:
                rng = np.random.default_rng(content_seed(benchmark.id, history.id, claim.interest))
                hidden = sample(citations.items, HIDDEN_ITEMS, rng)
                distractors = sample(self._pool[~overlaps], LINEUP_ITEMS - len(hidden), rng)
                claim.correct, _ = identify(self.judge, claim.interest, hidden, distractors, rng)
                claim.out_of = len(hidden)
        verified = {claim.category_id for claim in claims if claim.is_verified and claim.category_id is not None}
        joined = case.oracle | verified
        return Verdict(claims, {JOINED_ORACLE_SIZE: len(joined)})

    def _mapped(self, names: list[str]) -> list[int | None]:
        if not self._categories:
            return [None] * len(names)
        return [
            category
            for start in range(0, len(names), _NAMES_A_REQUEST)
            for category in self.judge.categorise(names[start : start + _NAMES_A_REQUEST], self._categories)
        ]
