"""The `strict` protocol: claims are checked against the whole history and a frozen oracle. See docs/gistbench.md."""

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.judges.base import CatalogueJudge
from gist_data.evaluation.language import with_language
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.asking import InterestsAsking
from gist_data.evaluation.tasks.interests.metrics import Scores, groundedness, score
from gist_data.evaluation.tasks.interests.outcome import Claim, InterestsOutcome
from gist_data.evaluation.tasks.interests.prompt import (
    CHUNK_SIZE,
    TASK,
    floor_in_words,
    limits_in_words,
    support_in_words,
)
from gist_data.evaluation.tasks.interests.protocols.base import Protocol, Verdict
from gist_data.evaluation.tasks.interests.protocols.citations import (
    HIDDEN_ITEMS,
    LINEUP_ITEMS,
    REASONS,
    Citations,
    identify,
    judge_citations,
    sample,
)
from gist_data.evidence import UNASSIGNED, count_signals
from gist_data.storage.files import content_seed
from gist_data.text.embeddings import unit

_NEAREST_CATEGORIES = 3


class Strict(Protocol[CatalogueJudge]):
    reasons = REASONS

    def __init__(self, benchmark: Benchmark, judge: CatalogueJudge) -> None:
        super().__init__(benchmark, judge)
        self._by_category = np.argsort(benchmark.item_categories, kind="stable")
        self._ids, starts = np.unique(benchmark.item_categories[self._by_category], return_index=True)
        stops = [*starts[1:], len(self._by_category)]
        self._spans = {
            int(number): slice(start, stop) for number, start, stop in zip(self._ids, starts, stops, strict=True)
        }
        self._nearest = self._nearest_items()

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
        if rule.floor:
            sentences.append(floor_in_words(rule))
        if limits_in_words(rule, signals):
            sentences.append(
                "Leave out a disliked topic: one whose items are mostly negative, and clearly more often than is usual "
                "for this user. A few negatives do not cancel an interest."
            )
        task = users_prompt or with_language(TASK, benchmark)
        return InterestsAsking(task.replace("{rule}", "\n".join(sentences)), chunk_size or CHUNK_SIZE)

    @staticmethod
    def score(outcome: InterestsOutcome) -> Scores:
        return score(outcome.claims, oracle_size=len(outcome.oracle), oracle=outcome.oracle)

    def prepare(self, names: list[str]) -> None:
        self.judge.prepare(names)

    def verify(self, case: Case, interests: list[Interest]) -> Verdict:
        benchmark, history = self.benchmark, case.history
        categories, counts = benchmark.category_counts(history)
        totals = counts.sum(axis=0)
        is_real = categories != UNASSIGNED
        disliked = set(categories[is_real & benchmark.rule.is_disliked(counts, totals)].tolist())
        above_floor = set(categories[is_real & benchmark.rule.clears_floor(counts, totals)].tolist())

        claims: list[tuple[Claim, NDArray | None]] = []
        for citations in judge_citations(history, interests, self.judge):
            claimed, is_cross_cutting = self._claimed_categories(citations)
            kept = citations.kept_counts
            for category in claimed:
                if category in disliked:
                    reason: str | None = "disliked"
                elif not benchmark.rule.has_support(kept):
                    reason = citations.why_unsupported(benchmark.rule)
                elif category not in above_floor and not benchmark.rule.clears_floor(kept, totals):
                    reason = "too_few_positives"
                else:
                    reason = None
                # An oracle category is always tested on its own sample, or citing across a border would pick the items.
                hides_citations = (is_cross_cutting and category not in case.oracle) or category == UNASSIGNED
                claims.append(
                    (citations.claim(history, category, reason), citations.liked if hides_citations else None)
                )

        grounded = groundedness([claim for claim, _ in claims])
        for claim, cited in claims:
            if claim.category_id is not None and grounded[claim.group]:
                self._test_specificity(case, claim, claim.category_id, cited)
        return Verdict([claim for claim, _ in claims])

    def _claimed_categories(self, citations: Citations) -> tuple[list[int | None], bool]:
        """Returns every category in which the kept items have support.

        Failing that, it is the one that holds most of them, and the second value says that the interest cuts across
        categories.
        """
        if not citations.is_kept.any():
            return [None], False
        categories, groups = np.unique(
            self.benchmark.item_categories[citations.items[citations.is_kept]], return_inverse=True
        )
        rows, signals = citations.flags[citations.is_kept].nonzero()
        is_supported = self.benchmark.rule.has_support(count_signals(groups[rows], signals, len(categories)))
        is_supported = is_supported & (categories != UNASSIGNED)
        if is_supported.any():
            return categories[is_supported].tolist(), False
        return [int(categories[np.bincount(groups).argmax()])], True

    def _test_specificity(self, case: Case, claim: Claim, category: int, cited: NDArray | None) -> None:
        """The line-up depends on the history and the category, and not on the answer."""
        rng = np.random.default_rng(content_seed(self.benchmark.id, case.history.id, category))
        near = sample(self._nearest[category], (LINEUP_ITEMS - HIDDEN_ITEMS + 1) // 2, rng)
        span = self._spans[category]
        others = len(self._by_category) - (span.stop - span.start)
        places = rng.choice(others, min(2 * LINEUP_ITEMS, others), replace=False)
        anywhere = self._by_category[np.where(places < span.start, places, places + span.stop - span.start)]

        liked = self.benchmark.positives_in(case.history, category) if cited is None else cited
        hidden = sample(liked, HIDDEN_ITEMS, rng)
        barred = set(liked.tolist())
        distractors = [item for item in dict.fromkeys([*near.tolist(), *anywhere.tolist()]) if item not in barred]
        lineup = np.array(distractors[: LINEUP_ITEMS - len(hidden)], dtype=hidden.dtype)
        claim.correct, picked = identify(self.judge, claim.interest, hidden, lineup, rng)
        claim.out_of = max(len(hidden), picked)

    def _nearest_items(self) -> dict[int, NDArray]:
        """Returns, for each category, the items of the three nearest others, or of more until they fill a line-up."""
        members = [self._by_category[span] for span in self._spans.values()]
        centres = unit(np.array([self.benchmark.catalogue.directions[items].mean(axis=0) for items in members]))
        nearest = {}
        for index, category in enumerate(self._spans):
            order = [other for other in np.argsort(-centres @ centres[index], kind="stable") if other != index]
            enough = np.searchsorted(np.cumsum([len(members[other]) for other in order]), LINEUP_ITEMS // 2) + 1
            chosen = order[: max(_NEAREST_CATEGORIES, int(enough))]
            nearest[category] = np.concatenate([members[index][:0], *(members[other] for other in chosen)])
        return nearest
