"""Asks for the interests of every variant, and checks whether the planted topic is among them. It needs no judge."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.data.benchmark import Case, from_release
from gist_data.evaluation.profilers.chat import Estimate, Servers, run_fields
from gist_data.evaluation.results import Outcome, Run
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.task import ANSWER_KEY, Profiler, Summary
from gist_data.evaluation.tasks.interests.answers import Answer, Answers
from gist_data.evaluation.tasks.interests.asking import ask_function, ask_users_function, warn_of_bare_names
from gist_data.evaluation.tasks.interests.baselines import BASELINES, Baselines, answer_key
from gist_data.evaluation.tasks.interests.protocols.evidence import Evidence
from gist_data.evaluation.tasks.probes import board
from gist_data.evaluation.tasks.probes.variants import FEWEST_PLANTED_ITEMS, KINDS, Planter, Variant
from gist_data.llm.chat import Chat
from gist_data.release.read import Release


class ProbesTask:
    baselines: ClassVar[tuple[str, ...]] = BASELINES

    def __init__(self, data: Path, settings: Settings, results: Path, servers: Servers) -> None:
        if not data.is_dir():
            raise GistError("--task probes needs a release, whose labels say what each item is about. Name its folder.")
        self._settings = settings
        self._servers = servers
        benchmark = from_release(Release.open(data), settings.embedding_model)
        self.benchmark = benchmark = benchmark.with_thresholds(settings.thresholds)
        self._asking = Evidence.asking(benchmark, settings.own_prompt(), settings.chunk_size)
        self._baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)

        planter, cases = Planter(benchmark), benchmark.select(settings.split)[: settings.n]
        self._sets = [(case, variants) for case in cases if (variants := planter.variants(case))]
        if not self._sets:
            raise GistError(
                f"No probe can be made from {benchmark.title}. They need a category with a few items, and a rule that "
                "two items or more can meet and another signal or fewer items can fail. Check --threshold."
            )
        self.cases = [case for case, _ in self._sets]
        self._left_out = len(cases) - len(self._sets)
        self._histories = [variant.history for _, variants in self._sets for variant in variants]

    @property
    def options(self) -> set[str]:
        return {"thresholds"}

    def run(self, model: str, profiler: Profiler) -> Run:
        if isinstance(profiler, Path):
            raise GistError(
                "Probes are made at evaluation time, so a file cannot answer them. Use a model or a function."
            )
        if chat := self._chat(model, profiler):
            answers = self._asking.ask(chat, self._histories)
        elif profiler is not None:
            answers = ask_users_function(profiler, self._histories, model)
        else:
            answers = ask_function(self._baselines.named(model), self._histories, model)
        warn_of_bare_names(model, answers)
        return self._run(model, answers, chat)

    def answer_key(self) -> Run:
        benchmark = self.benchmark
        answers = ask_function(
            lambda own: answer_key(benchmark, own, benchmark.interests_of(own)), self._histories, ANSWER_KEY
        )
        return self._run(ANSWER_KEY, answers, None)

    def estimate(self, model: str, profiler: Profiler) -> Estimate:
        return self._asking.estimate(model, self._chat(model, profiler), self._histories, self._servers)

    @staticmethod
    def summarise(runs: Sequence[Run]) -> Summary:
        return board.summarise(runs)

    def _chat(self, model: str, profiler: Profiler) -> Chat | None:
        return self._servers.chat_for(model, profiler, to_lower=f"--chunk-size (now {self._asking.chunk_size})")

    def _run(self, model: str, answers: Answers, chat: Chat | None) -> Run:
        benchmark, in_order = self.benchmark, iter(answers)
        settings = self._settings.model_copy(update={"max_events": None, "keep": "recent"})  # it does not use them
        variant = self._asking.variant(settings) if chat else settings.variant()
        return Run(
            model=model,
            board={
                "data": benchmark.title,
                "data_id": benchmark.id,
                "task": "probes",
                "split": settings.split,
                "histories": len(self._sets),
                "embedding_model": benchmark.catalogue.embedder.name,
                "thresholds": benchmark.rule.model_dump(),
            },
            **run_fields(variant, chat),
            labels=benchmark.labels,
            left_out=self._left_out,
            outcomes=[_outcome(case, variants, [next(in_order) for _ in variants]) for case, variants in self._sets],
        )


def _outcome(case: Case, variants: list[Variant], replies: Answers) -> Outcome:
    """An answer that cannot be read passes nothing. The first variant is `planted`."""
    if failure := next((own for own in replies if isinstance(own, RequestFailedError)), None):
        return Outcome.failed(case, failure)
    answers = [own for own in replies if isinstance(own, Answer)]
    was_found = _claims_topic(answers[0], variants[0])
    scores = {}
    for variant, answer in zip(variants, answers, strict=True):
        is_claimed = _claims_topic(answer, variant)
        says_no = was_found and not is_claimed and answer.status != "unparsable"
        scores[variant.kind] = float(is_claimed if KINDS[variant.kind] else says_no)
    return Outcome.of(
        case,
        status="unparsable" if any(own.status == "unparsable" for own in answers) else answers[0].status,
        replies=sum(own.replies for own in answers),
        unparsable_replies=sum(own.unparsable_replies for own in answers),
        raw_replies=[reply for own in answers for reply in own.raw_replies],
        unreadable_reply=next(filter(None, (own.unreadable_reply for own in answers)), None),
        scores=scores | {board.WHOLE_SET: min(scores.values())},
    )


def _claims_topic(answer: Answer, variant: Variant) -> bool:
    cited = [(len(variant.planted_ids.intersection(own.item_ids)), len(own.item_ids)) for own in answer.interests]
    return any(planted >= FEWEST_PLANTED_ITEMS and 2 * planted >= total for planted, total in cited)
