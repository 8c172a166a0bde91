"""What the protocols share whose judge reads each distinct name once, and sees no citation."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.judges.base import CatalogueJudge, Reading
from gist_data.evaluation.judges.llm import name_prompt
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.asking import InterestsAsking
from gist_data.evaluation.tasks.interests.outcome import Claim
from gist_data.evaluation.tasks.interests.profile import Profile
from gist_data.evaluation.tasks.interests.prompt import topics_in_words, whole_rule_in_words
from gist_data.evaluation.tasks.interests.protocols.base import Protocol, Verdict, expected_claims
from gist_data.evaluation.tasks.interests.whole import WholeAsking


class NameProtocol(Protocol[CatalogueJudge]):
    can_list_categories = True
    task: ClassVar[str]  # the prompt
    schema: ClassVar[dict[str, Any]]

    def __init__(self, benchmark: Benchmark, judge: CatalogueJudge) -> None:
        super().__init__(benchmark, judge)
        self._readings: dict[str, Reading | RequestFailedError] = {}

    @classmethod
    def asking(
        cls,
        benchmark: Benchmark,
        users_prompt: str | None = None,
        chunk_size: int | None = None,
        list_categories: bool | None = None,
    ) -> InterestsAsking:
        is_listed = benchmark.is_revised if list_categories is None else list_categories
        topics = topics_in_words(benchmark.used_category_names if is_listed else ())
        return WholeAsking.of(
            benchmark,
            users_prompt or cls.task,
            chunk_size,
            rule=whole_rule_in_words(benchmark.rule, benchmark.signals, topics, allows_none=benchmark.is_revised),
            topics=topics,
            schema=cls.schema,
            asks_for_dislikes=benchmark.is_revised,
        )

    @staticmethod
    def board_marks(benchmark: Benchmark) -> dict[str, int]:
        return {"revision": benchmark.scoring_revision} if benchmark.is_revised else {}

    @staticmethod
    def scorable(benchmark: Benchmark, cases: list[Case]) -> list[Case]:
        if benchmark.is_revised and any(case.oracle for case in cases):
            return cases
        return Protocol.scorable(benchmark, cases)

    @classmethod
    def judge_load(cls, benchmark: Benchmark, questions: Sequence[Question]) -> Load:
        claims = expected_claims(questions)
        return Load(requests=claims, characters=claims * len(name_prompt("", benchmark)), output_tokens=15 * claims)

    def prepare(self, names: list[str]) -> None:
        if new := sorted(set(names) - self._readings.keys()):
            self._readings.update(zip(new, self.judge.read_names(new, self.benchmark), strict=True))

    def reading(self, name: str) -> Reading:
        if name not in self._readings:
            self.prepare([name])
        if isinstance(reading := self._readings[name], RequestFailedError):
            raise reading
        return reading

    def _has_no_interest(self, case: Case) -> bool:
        return self.benchmark.is_revised and not case.oracle

    def _verify_profile(self, case: Case, profile: Profile) -> Verdict:
        dislikes = [self._verify_dislike(case, dislike) for dislike in profile.dislikes]
        return dataclasses.replace(self.verify(case, profile.likes), dislikes=dislikes)

    def _verify_dislike(self, case: Case, dislike: Interest) -> Claim:
        """Its category holds most of its citations and fits its name. With no citations, the name alone decides."""
        catalogue, reading = case.history.catalogue, self.reading(dislike.name)
        category_of = {catalogue.ids[item]: int(self.benchmark.item_categories[item]) for item in case.history.items}
        cited = list(dislike.item_ids) if self.reads_citations else []
        category = reading.best if reading.is_close else None
        if cited:
            [(category, count)] = Counter(map(category_of.get, cited)).most_common(1)
            if 2 * count <= len(cited) or category not in (reading.best, reading.second):
                category = None

        reason = None
        if category is None:
            reason = "irrelevant_citations" if cited else "fits_no_category"
        elif category not in self._disliked(case):
            reason = "not_disliked"
        kept = [item_id for item_id in cited if category is not None and category_of.get(item_id) == category]
        invented = {item_id: "invented_id" for item_id in cited if item_id not in category_of}
        return Claim(dislike.name, category, reason is None, reason, cited=cited, kept=kept, missed=invented)
