"""Gets each model's answers, has them verified, and gives the run."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.data import gistbench
from gist_data.evaluation.data.benchmark import Benchmark, Case, from_release
from gist_data.evaluation.judges import open_judge
from gist_data.evaluation.profilers.chat import Estimate, Servers, usage_of
from gist_data.evaluation.profilers.predictions import report_missing
from gist_data.evaluation.profilers.shown import capped
from gist_data.evaluation.results import Example, Run
from gist_data.evaluation.settings import EMBEDDING_JUDGE, POOLED, Settings
from gist_data.evaluation.task import Profiler, Summary
from gist_data.evaluation.tasks.interests import board
from gist_data.evaluation.tasks.interests.answers import Answer, Answers, read_predictions
from gist_data.evaluation.tasks.interests.asking import ask_function
from gist_data.evaluation.tasks.interests.baselines import BASELINES, Baselines
from gist_data.evaluation.tasks.interests.protocols import PROTOCOLS
from gist_data.evaluation.tasks.interests.protocols.base import EXAMPLES
from gist_data.llm.chat import Chat
from gist_data.release.read import Release
from gist_data.storage.files import digest, file_digest
from gist_data.taxonomy.exchange import read_taxonomy


class InterestsTask:
    baselines: ClassVar[tuple[str, ...]] = BASELINES

    def __init__(self, data: Path, settings: Settings, results: Path, servers: Servers) -> None:
        self._settings = settings
        self._servers = servers
        self._protocol_name = protocol = settings.protocol or "strict"
        self._benchmark = benchmark = _open_benchmark(data, settings, protocol, results)
        is_frozen = (data.is_dir() and not settings.taxonomy) or protocol != "paper"
        self._oracle = settings.oracle or ("frozen" if is_frozen else POOLED)

        self._split = settings.split if data.is_dir() else "all"  # a file has no splits
        cases = benchmark.select(self._split)
        scorable = [case for case in cases if case.oracle or protocol == "paper"]
        if not scorable:
            raise GistError(
                f"No history in the {settings.split} split has an interest by the evidence rule. Try --split all."
            )
        self._cases = scorable[: settings.n]
        considered = cases if len(self._cases) == len(scorable) else cases[: cases.index(self._cases[-1]) + 1]
        self._left_out = len(considered) - len(self._cases)
        self._shown = [
            capped(case.history, benchmark.item_categories, max_events=settings.max_events, keep=settings.keep)
            for case in self._cases
        ]
        self._protocol = PROTOCOLS[protocol]
        self._asking = self._protocol.asking(benchmark, settings.own_prompt(), settings.chunk_size)
        self._baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)

    @property
    def options(self) -> set[str]:
        return set(Settings.TASK_OPTIONS) - {"k"}

    def run(self, model: str, profiler: Profiler) -> Run:
        settings, benchmark, chat = self._settings, self._benchmark, self._chat(model, profiler)
        if settings.judge == model:
            warn(f"{model} is judging its own answers, which may favour it.")
        judge = open_judge(settings, benchmark, self._servers)
        answers = self._asking.ask(chat, self._shown) if chat else self._offline_answers(model, profiler)
        _warn_of_foreign_citations(model, self._cases, answers)
        outcomes = self._protocol(benchmark, judge).mark(self._cases, answers)
        is_a_file = self._oracle not in ("frozen", POOLED)
        variant = (
            settings.variant(template=self._asking.template, chunk_size=self._asking.chunk_size)
            if chat
            else settings.variant()
        )
        return Run(
            model=model,
            board={
                "data": benchmark.title,
                "data_id": benchmark.id,
                "task": "interests",
                "split": self._split,
                "histories": len(self._cases),
                "protocol": self._protocol_name,
                "judge": judge.label,
                "embedding_model": benchmark.catalogue.embedder.name,
                "oracle": f"file {file_digest(Path(self._oracle))[:8]}" if is_a_file else self._oracle,
                "taxonomy": digest(benchmark.category_names)[:8],
                "thresholds": benchmark.rule.model_dump(),
            },
            variant=variant.values,
            changes=variant.changes,
            outcomes=outcomes,
            usage=usage_of(chat),
            judge_usage=usage_of(judge.chat),
            labels=benchmark.labels,
            left_out=self._left_out,
            category_names=benchmark.category_names,
            examples=[Example.of(case.history) for case in self._cases[:EXAMPLES]],
        )

    def estimate(self, model: str, profiler: Profiler) -> Estimate:
        """The judge's share is a rule of thumb."""
        estimate = self._asking.estimate(model, self._chat(model, profiler), self._shown, self._servers)
        if self._settings.judge != EMBEDDING_JUDGE:
            texts = self._benchmark.catalogue.texts
            line_length = sum(map(len, texts)) / len(texts) + 7
            claims = sum(max(len(case.oracle), 3) for case in self._cases)
            cited = sum(len(history.liked) for history in self._shown)
            estimate.judge = self._servers.estimate(
                self._settings.judge,
                requests=2 * claims,
                characters=(cited + 55 * claims) * line_length,
                output_tokens=3 * cited + 30 * claims,
            )
        return estimate

    @staticmethod
    def summarise(runs: Sequence[Run]) -> Summary:
        return board.summarise(runs)

    def _chat(self, model: str, profiler: Profiler) -> Chat | None:
        return self._servers.chat_for(model, profiler, to_lower=f"--chunk-size (now {self._asking.chunk_size})")

    def _offline_answers(self, model: str, profiler: Profiler) -> Answers:
        if isinstance(profiler, Path):
            predictions = read_predictions(profiler)
            report_missing(profiler, [case.history.id for case in self._cases], predictions)
            return [predictions.get(case.history.id, Answer([], replies=0)) for case in self._cases]
        if profiler is not None:
            return ask_function(lambda history: profiler(history.events()), self._shown, model)
        return ask_function(self._baselines.named(model), self._shown, model)


def _open_benchmark(data: Path, settings: Settings, protocol: str, results: Path) -> Benchmark:
    if not data.exists():
        raise GistError(f"There is no {data}. Name a release's folder, or a file in GISTBench's format.")
    if data.is_dir():
        if settings.taxonomy and protocol != "paper":
            raise GistError(f"Under {protocol}, a release is scored with its own taxonomy. Remove --taxonomy.")
        benchmark = from_release(Release.open(data), settings.embedding_model)
    else:
        benchmark = gistbench.read_file(data, settings.embedding_model)
        if protocol != "paper":
            benchmark = gistbench.with_derived_labels(benchmark, settings.taxonomy, results)
        elif settings.max_events and settings.keep == "balanced":
            topics = gistbench.with_derived_labels(benchmark, settings.taxonomy, results).item_categories
            benchmark = dataclasses.replace(benchmark, item_categories=topics)
    benchmark = benchmark.with_thresholds(settings.thresholds)
    if protocol == "paper" and settings.taxonomy:
        names = {category.id: category.name for category in read_taxonomy(str(settings.taxonomy)).categories}
        benchmark = dataclasses.replace(benchmark, category_names=names)
    if settings.oracle not in (None, POOLED):
        benchmark = gistbench.with_supplied_oracle(benchmark, Path(settings.oracle))
    return benchmark


def _warn_of_foreign_citations(model: str, cases: Sequence[Case], answers: Answers) -> None:
    """History ids recur in every release, so answers for another one would otherwise just score badly."""
    cited = known = 0
    for case, answer in zip(cases, answers, strict=True):
        if isinstance(answer, Answer):
            ids = {item_id for interest in answer.interests for item_id in interest.item_ids}
            cited += len(ids)
            known += sum(case.history.catalogue.ids[item] in ids for item in set(case.history.items.tolist()))
    if 2 * known < cited:
        warn(f"Only {known / cited:.0%} of the ids that {model} cites are in their history. Check its data.")
