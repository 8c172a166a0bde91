"""The `evidence` protocol: labels decide what is grounded, and the judge only reads names. See docs/scoring.md."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import History
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.metrics import harmonic_mean
from gist_data.evaluation.tasks.interests.outcome import Claim, Uncited
from gist_data.evaluation.tasks.interests.prompt import ANSWER_SCHEMA, EVIDENCE_TASK
from gist_data.evaluation.tasks.interests.protocols.base import Verdict
from gist_data.evaluation.tasks.interests.protocols.names import NameProtocol
from gist_data.evidence import SIGNALS, UNASSIGNED, positives

POSITIVES_FOR_FULL_RECALL = 20
_POSITIVES_TO_CLAIM_A_SIBLING = 2


class _Item(NamedTuple):
    """One of the history's items."""

    category: int
    flags: list[int]  # marks its signals
    is_positive: bool


@dataclass(frozen=True)
class _Grounds:
    """An interest, with its citations looked up. `claimed` starts with its home, and is empty where it has none."""

    interest: Interest
    claimed: list[int]
    hits: list[str]
    misses: dict[str, str]  # each one's reason, by id
    has_support: bool

    @property
    def is_verified(self) -> bool:
        return self.has_support and len(self.hits) > len(self.misses)

    @property
    def reason(self) -> str | None:
        if self.is_verified:
            return None
        if self.misses and len(self.misses) >= len(self.hits):
            return Counter(self.misses.values()).most_common(1)[0][0]
        return "too_few_positives"


class Evidence(NameProtocol):
    reasons = ("invented_id", "irrelevant_citations", "negative_only", "too_few_positives", "disliked")
    task, schema = EVIDENCE_TASK, ANSWER_SCHEMA

    def verify(self, case: Case, interests: list[Interest]) -> Verdict:
        items, disliked = _items_of(case.history, self.benchmark), self._disliked(case)
        grounds = [self._grounds(interest, items, case.oracle, disliked) for interest in interests]
        claims = [claim for ground in grounds for claim in self._claims(ground)]
        citers = Counter(item_id for interest in interests for item_id in set(interest.item_ids))
        name_fits = defaultdict(list)
        for claim in claims:
            claim.shared = [item_id for item_id in claim.kept or () if citers[item_id] > 1]
            if claim.out_of:
                name_fits[claim.category_id].append(claim.correct / claim.out_of)
        names = self.benchmark.category_names
        coverage = [_coverage(grounds, items, category, names.get(category)) for category in sorted(case.oracle)]
        precision = _precision(grounds, citers)
        recall = fmean(min(1, covered.counted / covered.needed) for covered in coverage) if coverage else 0.0
        f1 = harmonic_mean(precision, recall)
        specificity = fmean(map(fmean, name_fits.values())) if name_fits else 0.0
        scores = {"ig_precision": precision, "ig_recall": recall, "ig_f1": f1, "specificity": specificity}
        uncited = [covered for covered in coverage if covered.item_ids]
        return Verdict(claims, scores | {"score": harmonic_mean(f1, specificity)}, uncited)

    def _grounds(
        self, interest: Interest, items: dict[str, _Item], oracle: frozenset[int], disliked: frozenset[int]
    ) -> _Grounds:
        cited = {item_id: items.get(item_id) for item_id in interest.item_ids}
        liked = Counter(item.category for item in cited.values() if item and item.is_positive)
        claimed = self._claimed({category: count for category, count in liked.items() if category in oracle})
        hits = [item_id for item_id, item in cited.items() if item and item.is_positive and item.category in claimed]
        # What the interest is mostly about, which says why its citations missed where that is no oracle category.
        subject = min(liked, key=lambda category: (-liked[category], category), default=UNASSIGNED)

        def why_missed(item: _Item | None) -> str:
            if item is None:
                return "invented_id"
            if not item.is_positive:
                return "negative_only"
            if item.category != subject or subject == UNASSIGNED:
                return "irrelevant_citations"
            return "disliked" if subject in disliked else "too_few_positives"

        counts = np.array([items[item_id].flags for item_id in hits], dtype=int).reshape(-1, len(SIGNALS)).sum(axis=0)
        misses = {item_id: why_missed(cited[item_id]) for item_id in sorted(cited.keys() - set(hits))}
        return _Grounds(interest, claimed, hits, misses, bool(self.benchmark.rule.has_support(counts)))

    def _claimed(self, liked: dict[int, int]) -> list[int]:
        """Returns the home category and then its siblings, from the cited positives in each oracle category."""
        if not liked:
            return []
        home = min(liked, key=lambda category: (-liked[category], category))
        parents = self.benchmark.category_parents
        siblings = [
            category
            for category in sorted(liked)
            if category != home and parents.get(category) and parents[category] == parents.get(home)
        ]
        return [home, *(category for category in siblings if liked[category] >= _POSITIVES_TO_CLAIM_A_SIBLING)]

    def _claims(self, grounds: _Grounds) -> list[Claim]:
        """Returns a claim for each claimed category.

        The name earns 2 of 2 where that fits it best, and 1 where second best.
        """
        name, claims = grounds.interest.name, []
        for category in grounds.claimed or [None]:  # type: ignore[list-item]
            claim = Claim(name, category, grounds.is_verified, grounds.reason)
            claim.cited, claim.kept, claim.missed = list(grounds.interest.item_ids), grounds.hits, grounds.misses
            if grounds.has_support:
                reading = self.reading(name)
                claim.correct = {reading.second: 1, reading.best: 2}.get(category, 0)
                claim.out_of = 2
                claim.read_as = reading.best
            claims.append(claim)
        claims[0].misses = dict(Counter(grounds.misses.values()))
        return claims


@lru_cache(maxsize=1)  # a history's answers often come one after another
def _items_of(history: History, benchmark: Benchmark) -> dict[str, _Item]:
    items, flags = history.signal_flags()
    ids, categories = history.catalogue.ids, benchmark.item_categories[items].tolist()
    rows = zip(categories, flags.tolist(), (positives(flags) > 0).tolist(), strict=True)
    return dict(zip(map(ids.__getitem__, items.tolist()), map(_Item._make, rows), strict=True))


def _precision(grounds: list[_Grounds], citers: Counter[str]) -> float:
    """The mean over homes of their hits per citation. An item that m interests cite is worth 1/m to each.

    A home's interests are pooled, and not averaged, or many small pure ones would hide a large careless one.
    """
    credit: dict[int, float] = defaultdict(float)
    citations: Counter[int] = Counter()
    for ground in grounds:
        if ground.has_support:
            credit[ground.claimed[0]] += sum(1 / citers[item_id] for item_id in ground.hits)
            citations[ground.claimed[0]] += len(ground.hits) + len(ground.misses)
    groups = len(citations) + sum(not ground.has_support for ground in grounds)
    return sum(credit[home] / count for home, count in citations.items()) / groups if groups else 0.0


def _coverage(grounds: list[_Grounds], items: dict[str, _Item], category: int, name: str | None) -> Uncited:
    """Returns how many of an oracle category's positives are hits of a verified interest, and which are not."""
    hits = {item_id for ground in grounds if ground.is_verified for item_id in ground.hits}
    liked = [item_id for item_id, item in items.items() if item.is_positive and item.category == category]
    others = [item_id for item_id in liked if item_id not in hits]
    return Uncited(name, len(liked) - len(others), max(min(len(liked), POSITIVES_FOR_FULL_RECALL), 1), others)
