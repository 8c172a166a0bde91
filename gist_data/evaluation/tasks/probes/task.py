"""Asks for the interests of every variant, and checks whether the planted topic is among them. It needs no judge."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark, from_release
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.results import Run
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.task import MarkedRun, Marks, Summary, Task
from gist_data.evaluation.tasks.interests.answers import Answer, Answers, Interest
from gist_data.evaluation.tasks.interests.baselines import BASELINES, Baselines, right_answer
from gist_data.evaluation.tasks.interests.citation_warnings import warn_of_bare_names
from gist_data.evaluation.tasks.interests.listing import with_list_settled
from gist_data.evaluation.tasks.interests.profile import ProfileReader
from gist_data.evaluation.tasks.interests.protocols.evidence import Evidence
from gist_data.evaluation.tasks.probes import board
from gist_data.evaluation.tasks.probes.outcome import ProbeDetail, ProbesOutcome
from gist_data.evaluation.tasks.probes.variants import FEWEST_PLANTED_ITEMS, KINDS, Planter
from gist_data.evidence import SIGNALS
from gist_data.release.read import Release


@dataclass(frozen=True)
class Probe(Question):
    kind: str
    planted_ids: frozenset[str]


class ProbesTask(Task[Probe, Answer]):
    baselines = BASELINES
    options = frozenset({"thresholds", "list_categories", "event_template", "parser"})
    outcome_type = ProbesOutcome
    predictions_refusal = "Probes are made at evaluation time, so a file cannot answer them. Use a model or a function."

    def __init__(self, data: Path, settings: Settings, results: Path) -> None:
        super().__init__(data, settings, results)
        if not data.is_dir():
            raise GistError("--task probes needs a release, whose labels say what each item is about. Name its folder.")
        benchmark = from_release(Release.open(data), settings.embedding_model).with_thresholds(settings.thresholds)
        self.benchmark = benchmark
        self.settings = with_list_settled(settings, benchmark, Evidence)
        self.asking = Evidence.asking(benchmark, settings.users_prompt(), settings.chunk_size, settings.list_categories)
        self._baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)

        planter = Planter(benchmark)
        candidates = benchmark.select(settings.split)[: settings.n]
        self.questions = [
            Probe(case, variant.history, variant.kind, variant.planted_ids)
            for case in candidates
            for variant in planter.variants(case)
        ]
        if not self.questions:
            raise GistError(
                f"No probe can be made from {benchmark.title}. They need a category with a few items, and a rule that "
                "two items or more can meet and another signal or fewer items can fail. Check --threshold."
            )
        self.cases = [probe.case for probe in self.questions if probe.kind == "planted"]
        self.left_out = len(candidates) - len(self.cases)

    def baseline(self, name: str) -> Callable[[Probe], Answer]:
        return self._baselines.answering(name)

    def answer_key(self) -> Callable[[Probe], Answer]:
        return lambda probe: right_answer(self.benchmark, probe.shown, self.benchmark.interests_of(probe.shown))

    def review(self, profiler: Profiler, answers: Answers, judge: Judge) -> Answers:
        warn_of_bare_names(profiler.name, answers)
        return answers

    def mark(
        self, questions: Sequence[Probe], answers: Sequence[Answer | RequestFailedError], judge: Judge
    ) -> list[ProbesOutcome]:
        """Returns one outcome for each history's whole set of probes."""
        answered = zip(questions, answers, strict=True)
        sets = itertools.groupby(answered, key=lambda pair: pair[0].case.history.id)
        return [_mark_set(list(pairs), self.benchmark) for _, pairs in sets]

    def board_settings(self, judge: Judge) -> dict[str, Any]:
        benchmark = self.benchmark
        return {
            "embedding_model": benchmark.catalogue.embedder.name,
            "thresholds": benchmark.rule.model_dump(),
            **Evidence.board_marks(benchmark),
        }

    @staticmethod
    def marks_of(run: Run) -> Marks:
        return board.marks_of(run)

    @staticmethod
    def summarise(runs: Sequence[MarkedRun]) -> Summary:
        return board.summarise(runs)


def _mark_set(pairs: list[tuple[Probe, Answer | RequestFailedError]], benchmark: Benchmark) -> ProbesOutcome:
    """An answer that cannot be read passes nothing. The first probe of a set is `planted`."""
    probes = [probe for probe, _ in pairs]
    case, reader = probes[0].case, ProfileReader.of(benchmark)
    answers = []
    for _, answer in pairs:
        if isinstance(answer, RequestFailedError):
            return ProbesOutcome.failed(case, answer)
        answers.append(answer)

    details: list[ProbeDetail] = []
    for probe, answer in zip(probes, answers, strict=True):
        claimed_as = _claim_of_topic(reader.read(answer.stated, probe.shown).likes, probe)
        has_passed = claimed_as is not None
        if not KINDS[probe.kind]:
            has_passed = details[0].has_passed and claimed_as is None and answer.status != "unparsable"
        details.append(ProbeDetail(probe.kind, KINDS[probe.kind], has_passed, claimed_as, _planted(probe, benchmark)))

    scores = {detail.kind: float(detail.has_passed) for detail in details}
    is_any_unparsable = any(answer.status == "unparsable" for answer in answers)
    return ProbesOutcome.of(
        case,
        status="unparsable" if is_any_unparsable else answers[0].status,
        replies=sum(answer.replies for answer in answers),
        unparsable_replies=sum(answer.unparsable_replies for answer in answers),
        raw_replies=[reply for answer in answers for reply in answer.raw_replies],
        unreadable_reply=next((answer.unreadable_reply for answer in answers if answer.unreadable_reply), None),
        scores=scores | {board.WHOLE_SET: min(scores.values())},
        kept_items=sorted({benchmark.catalogue.ids[item] for item in probes[0].shown.items} - probes[0].planted_ids),
        probes=details,
    )


def _claim_of_topic(likes: list[Interest], probe: Probe) -> str | None:
    """Returns the name of an interest that cites enough planted items, which are at least half of its citations."""
    for interest in likes:
        planted = len(probe.planted_ids.intersection(interest.item_ids))
        if planted >= FEWEST_PLANTED_ITEMS and 2 * planted >= len(interest.item_ids):
            return interest.name
    return None


def _planted(probe: Probe, benchmark: Benchmark) -> list[tuple[int, str, str, str, str, int]]:
    history, ids, texts = probe.shown, benchmark.catalogue.ids, benchmark.catalogue.texts
    seconds = (history.seconds * benchmark.has_times).tolist()
    planted = []
    for place, (item, signal) in enumerate(zip(history.items.tolist(), history.signals.tolist(), strict=True)):
        if ids[item] in probe.planted_ids:
            category = benchmark.category_names[benchmark.item_categories[item]]
            planted.append((place, ids[item], texts[item], category, SIGNALS[signal], seconds[place]))
    return planted
