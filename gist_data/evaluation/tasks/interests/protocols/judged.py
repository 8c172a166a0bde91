"""The `judged` protocol: a blind judge says which items each name is about, and decoys show how much it narrows.

It needs no labels, so an interest may have any grain. See docs/judged.md.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import History
from gist_data.evaluation.judges.base import NO_SUBJECT, SEVERAL_SUBJECTS, BlindJudge
from gist_data.evaluation.judges.blind import accept_prompt
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.results import JudgeCheck
from gist_data.evaluation.tasks.interests import prompt
from gist_data.evaluation.tasks.interests.answers import Answer, Interest
from gist_data.evaluation.tasks.interests.asking import InterestsAsking
from gist_data.evaluation.tasks.interests.outcome import NOT_JUDGED, Claim, Uncited
from gist_data.evaluation.tasks.interests.profile import Profile, ProfileReader
from gist_data.evaluation.tasks.interests.protocols.base import Protocol, Verdict
from gist_data.evaluation.tasks.interests.protocols.judge_check import CHECKED_HISTORIES, CHECKED_NAMES, check_judge
from gist_data.evaluation.tasks.interests.protocols.lineups import Lineup, Lineups
from gist_data.evaluation.tasks.interests.whole import WholeAsking
from gist_data.evidence import SIGNALS, positives

LONGEST_PROSE = 20_000  # characters
_REPLY_TOKENS_A_NAME = 40
_PART_TOPICS = "A topic is one subject, as narrow as its items allow."


class _Items:
    """A history's distinct items, as positions in the catalogue."""

    def __init__(self, history: History) -> None:
        items, flags = history.signal_flags()
        self.ids = {item: history.catalogue.ids[item] for item in items.tolist()}
        self.by_id = {item_id: item for item, item_id in self.ids.items()}
        self.liked = frozenset(items[positives(flags) > 0].tolist())
        self.totals = flags.sum(axis=0)
        self._flags = dict(zip(items.tolist(), flags, strict=True))

    def counts(self, items: Iterable[int]) -> NDArray:
        return sum((self._flags[item] for item in items), np.zeros(len(SIGNALS), dtype=int))

    def cited_by(self, interest: Interest) -> frozenset[int]:
        return frozenset(self.by_id[item_id] for item_id in interest.item_ids if item_id in self.by_id)

    def ids_of(self, items: Iterable[int]) -> list[str]:
        return sorted(self.ids[item] for item in items)


@dataclass(frozen=True)
class _Finding:
    """What the judge found for one name. It covers the sample and the name's own citations, and no other name's."""

    interest: Interest
    judged: frozenset[int]
    accepted: frozenset[int]
    accepted_decoys: int
    flaw: str | None


@dataclass(frozen=True)
class _Like:
    claim: Claim
    hits: frozenset[int]  # none unless it is verified
    accepted_likes: frozenset[int]
    precision: float
    specificity: float


class Judged(Protocol[BlindJudge]):
    takes_bare_names = True
    reasons = (
        *(NO_SUBJECT, SEVERAL_SUBJECTS),
        *("invented_id", "irrelevant_citations", "negative_only", "too_few_positives", "disliked"),
    )

    def __init__(self, benchmark: Benchmark, judge: BlindJudge) -> None:
        super().__init__(benchmark, judge)
        self.reader = ProfileReader(is_revised=True, most=prompt.MOST_JUDGED)
        self._lineups = Lineups(benchmark)

    @classmethod
    def asking(
        cls,
        benchmark: Benchmark,
        users_prompt: str | None = None,
        chunk_size: int | None = None,
        list_categories: bool | None = None,
    ) -> InterestsAsking:
        """A user's prompt that does not ask for citations goes without a schema, so that it may get names or prose."""
        task = users_prompt or prompt.JUDGED_TASK
        return WholeAsking.of(
            benchmark,
            task,
            chunk_size,
            rule=prompt.judged_rule_in_words(benchmark.rule, benchmark.signals),
            topics=_PART_TOPICS,
            schema=prompt.ANSWER_SCHEMA if "item_ids" in task else None,
            asks_for_dislikes=True,
        )

    @staticmethod
    def scorable(benchmark: Benchmark, cases: list[Case]) -> list[Case]:
        lineups = Lineups(benchmark)
        return [case for case in cases if lineups.has_decoys(case.history)]

    @classmethod
    def judge_load(cls, benchmark: Benchmark, questions: Sequence[Question]) -> Load:
        """One request for each history, and those that check the judge. Prose takes one more each."""
        lineups, load = Lineups(benchmark), Load()
        names = ["a name of usual length"] * CHECKED_NAMES
        for question in [*questions, *questions[:CHECKED_HISTORIES]]:
            texts = [benchmark.catalogue.texts[item] for item in lineups.of(question.case.history).items()]
            load += Load(1, len(accept_prompt(names, texts)), _REPLY_TOKENS_A_NAME * len(names))
        return load

    @staticmethod
    def check_judge(benchmark: Benchmark, judge: BlindJudge, cases: Sequence[Case]) -> JudgeCheck:
        lineups = Lineups(benchmark)
        return check_judge(judge, benchmark, [lineups.of(case.history) for case in cases[:CHECKED_HISTORIES]])

    def verify(self, case: Case, interests: list[Interest]) -> Verdict:
        return self._verify_profile(case, Profile(interests, [], [], {}))

    def _without_prose(self, answer: Answer) -> Answer:
        if not answer.prose or answer.interests:
            return answer
        prose = answer.prose[:LONGEST_PROSE]
        if (topics := self.judge.split(prose)) is None:
            return dataclasses.replace(answer, bare_names=())
        stated = [*map(Interest, topics.likes), *(Interest(name, liked=False) for name in topics.dislikes)]
        named = [interest for interest in stated if interest.name.strip()]
        return Answer([*named, *answer.stated], answer.replies, raw_replies=answer.raw_replies, prose=prose)

    def _has_no_interest(self, case: Case) -> bool:
        """Where items may lack labels, that is sure only where all of the history's positives together lack support."""
        if self.benchmark.category_names and not self.benchmark.real:
            return not case.oracle
        return not self.benchmark.rule.has_support(case.history.signal_flags()[1].sum(axis=0))

    def _oracle_fields(self, case: Case) -> dict[str, Any]:
        return {}

    def _verify_profile(self, case: Case, profile: Profile) -> Verdict:
        items, lineup = _Items(case.history), self._lineups.of(case.history)
        findings = self._findings([*profile.likes, *profile.dislikes], items, lineup)
        likes = [self._like(finding, items, lineup) for finding in findings[: len(profile.likes)]]
        dislikes = [claim for finding in findings[len(likes) :] for claim in self._dislike(case, finding, items)]

        sampled_likes = items.liked & lineup.sampled
        narrowest: dict[int, float] = {}
        for like in likes:
            for item in like.hits & sampled_likes:
                narrowest[item] = max(like.specificity, narrowest.get(item, 0))
        recall = len(narrowest) / max(len(sampled_likes), 1)
        uncited = _uncited(likes, sampled_likes, items)
        if likes and self._has_no_interest(case):
            recall, uncited = 1.0, []  # there is nothing to find, so an interest at another grain loses nothing
        precision, specificity = _precision(likes), fmean(narrowest.values()) if narrowest else 0.0
        scores = {"ig_precision": precision, "ig_recall": recall, "specificity": specificity}
        scores["score"] = precision * recall * specificity
        return Verdict([like.claim for like in likes], scores, uncited, dislikes)

    def _findings(self, interests: list[Interest], items: _Items, lineup: Lineup) -> list[_Finding]:
        """Asks the judge once. The names are sorted, so it cannot tell a like from a dislike."""
        if not interests:
            return []
        added = [lineup.beyond_the_sample(items.cited_by(interest)) for interest in interests]
        shown = lineup.items(item for of_name in added for item in of_name)
        names = sorted({interest.name for interest in interests})
        texts = [self.benchmark.catalogue.texts[item] for item in shown]
        acceptances = dict(zip(names, self.judge.accept(names, texts), strict=True))
        findings = []
        for interest, of_name in zip(interests, added, strict=True):
            acceptance, judged = acceptances[interest.name], lineup.sampled.union(of_name)
            accepted = {shown[position] for position in acceptance.positions}
            findings.append(
                _Finding(interest, judged, judged & accepted, len(accepted & lineup.decoys), acceptance.flaw)
            )
        return findings

    def _like(self, finding: _Finding, items: _Items, lineup: Lineup) -> _Like:
        interest, rule = finding.interest, self.benchmark.rule
        accepted_likes = finding.accepted & items.liked
        cited = items.cited_by(interest) if interest.item_ids else accepted_likes
        hits = cited & accepted_likes
        claim = _claim(finding, items, cited, hits)
        # Only a share of a long history's citations is judged, and invented ids weigh as much as that share.
        judged = len(cited & finding.judged)
        citations = judged + claim.misses.get("invented_id", 0) * (judged / len(cited) if cited else 1)
        # The added citations are the model's choice, and must not drown the sample's negatives.
        counts = np.array([items.counts(finding.accepted), items.counts(finding.accepted & lineup.sampled)])
        if finding.flaw:
            claim.reason = finding.flaw
        elif claim.misses and 2 * len(hits) <= citations:
            claim.reason = Counter(claim.misses).most_common(1)[0][0]
        elif rule.is_disliked(counts, items.totals).any():
            claim.reason = "disliked"
        elif not rule.has_support(items.counts(hits)):
            claim.reason = "too_few_positives"
        claim.is_verified = claim.reason is None
        if not claim.is_verified:
            return _Like(claim, frozenset(), accepted_likes, 0, 0)
        claim.decoys = finding.accepted_decoys, len(lineup.decoys)
        claim.specificity = specificity_of(*claim.decoys)
        return _Like(claim, hits, accepted_likes, len(hits) / citations, claim.specificity)

    def _dislike(self, case: Case, finding: _Finding, items: _Items) -> list[Claim]:
        """Returns a claim for each disliked category that it mostly covers, or else one with no category."""
        cited = items.cited_by(finding.interest) if finding.interest.item_ids else finding.accepted
        claim = _claim(finding, items, cited, cited & finding.accepted)
        claim.is_verified = bool(self.benchmark.rule.is_disliked(items.counts(finding.accepted), items.totals))
        if not claim.is_verified:
            return [dataclasses.replace(claim, reason=finding.flaw or "not_disliked")]
        judged, accepted = (
            Counter(self.benchmark.item_categories[list(of)].tolist()) for of in (finding.judged, finding.accepted)
        )
        covered = [category for category in sorted(self._disliked(case)) if 2 * accepted[category] > judged[category]]
        return [dataclasses.replace(claim, category_id=category) for category in covered] or [claim]


def specificity_of(accepted_decoys: int, decoys: int) -> float:
    """Is 1 for a name that fits no decoy, and nearly 0 for one that fits them all."""
    return math.log((accepted_decoys + 0.5) / (decoys + 1)) / math.log(0.5 / (decoys + 1))


def _claim(finding: _Finding, items: _Items, cited: frozenset[int], kept: frozenset[int]) -> Claim:
    """Returns a claim with a verdict on each citation. It is not verified yet."""
    missed = {item_id: "invented_id" for item_id in finding.interest.item_ids if item_id not in items.by_id}
    for item in sorted(cited - kept):
        if item not in finding.judged:
            missed[items.ids[item]] = NOT_JUDGED
        else:
            missed[items.ids[item]] = "negative_only" if item in finding.accepted else "irrelevant_citations"
    return Claim(
        finding.interest.name,
        None,
        is_verified=False,
        cited=list(finding.interest.item_ids) or items.ids_of(cited),
        kept=items.ids_of(kept),
        missed=missed,
        misses=dict(Counter(reason for reason in missed.values() if reason != NOT_JUDGED)),
    )


def _precision(likes: list[_Like]) -> float:
    """The mean over interests. One that adds no hit cannot raise it, or copies of a good one would hide a bad one."""
    covered: set[int] = set()
    distinct = []
    for like in sorted(likes, key=lambda like: (-len(like.hits), like.precision)):
        if not like.hits or not like.hits <= covered:
            distinct.append(like)
        covered |= like.hits
    return min(fmean(like.precision for like in group) for group in (likes, distinct)) if likes else 0.0


def _uncited(likes: list[_Like], sampled_likes: frozenset[int], items: _Items) -> list[Uncited]:
    """Lists each sampled positive that earned no recall once: under a verified interest that it fits, or under none."""
    left = sampled_likes.difference(*(like.hits for like in likes))
    uncited = []
    for like in likes:
        if like.hits and (fitting := like.accepted_likes & left):
            counted = len(like.hits & sampled_likes)
            uncited.append(Uncited(like.claim.interest, counted, counted + len(fitting), items.ids_of(fitting)))
            left -= fitting
    return [*uncited, Uncited(None, 0, len(left), items.ids_of(left))] if left else uncited
