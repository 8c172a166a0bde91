"""Gets each model's answers, has them verified, and gives the run."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.data import gistbench
from gist_data.evaluation.data.benchmark import Benchmark, Case, from_release
from gist_data.evaluation.data.supplied_oracle import with_supplied_oracle
from gist_data.evaluation.judges import open_judge
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.profilers.chat import Estimate, Servers, run_fields, usage_of
from gist_data.evaluation.profilers.predictions import predictions_for
from gist_data.evaluation.profilers.shown import capped
from gist_data.evaluation.results import Run
from gist_data.evaluation.settings import EMBEDDING_JUDGE, POOLED, Settings
from gist_data.evaluation.task import ANSWER_KEY, Profiler, Summary
from gist_data.evaluation.tasks.interests import board
from gist_data.evaluation.tasks.interests.answers import Answer, Answers, merged, read_predictions
from gist_data.evaluation.tasks.interests.asking import (
    ask_function,
    ask_users_function,
    warn_of_bare_names,
)
from gist_data.evaluation.tasks.interests.baselines import BASELINES, Baselines, answer_key
from gist_data.evaluation.tasks.interests.foreign_names import warn_of_unknown_words, without_foreign_names
from gist_data.evaluation.tasks.interests.protocols import PROTOCOLS
from gist_data.llm.chat import Chat
from gist_data.release.read import Release
from gist_data.storage.files import digest, file_digest
from gist_data.taxonomy.exchange import read_taxonomy


class InterestsTask:
    baselines: ClassVar[tuple[str, ...]] = BASELINES

    def __init__(self, data: Path, settings: Settings, results: Path, servers: Servers) -> None:
        self._settings = settings
        self._servers = servers
        release = Release.open(data) if data.is_dir() else None
        self._protocol_name = protocol = settings.protocol or (release.protocol if release else "strict")
        if protocol not in PROTOCOLS:
            raise GistError(
                f"{data} is scored by '{protocol}', which this gist-data lacks. Upgrade it, or give --protocol."
            )
        self.benchmark = benchmark = _open_benchmark(release or data, settings, protocol, results)
        is_frozen = (release and not settings.taxonomy) or protocol != "paper"
        self._has_labels = bool(is_frozen)
        self._oracle = settings.oracle or ("frozen" if is_frozen else POOLED)

        self._split = settings.split if release else "all"  # a file has no splits
        cases = benchmark.select(self._split)
        scorable = [case for case in cases if case.oracle or protocol == "paper"]
        if not scorable:
            fix = "It needs longer histories, or a lower --threshold." if self._split == "all" else "Try --split all."
            raise GistError(f"No history that would be scored has an interest by the evidence rule. {fix}")
        self.cases = scorable[: settings.n]
        considered = cases if len(self.cases) == len(scorable) else cases[: cases.index(self.cases[-1]) + 1]
        self._left_out = len(considered) - len(self.cases)
        self._shown = [
            capped(case.history, benchmark.item_categories, max_events=settings.max_events, keep=settings.keep)
            for case in self.cases
        ]
        self.protocol = PROTOCOLS[protocol]
        self.asking = self.protocol.asking(benchmark, settings.own_prompt(), settings.chunk_size)
        self._baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)

    @property
    def options(self) -> set[str]:
        return set(Settings.TASK_OPTIONS) - {"k"}

    def run(self, model: str, profiler: Profiler) -> Run:
        if self._settings.judge == model:
            warn(f"{model} is judging its own answers, which may favour it.")
        chat = self._chat(model, profiler)
        judge = open_judge(self._settings, self.benchmark, self._servers)
        answers = self.asking.ask(chat, self._shown) if chat else self._offline_answers(model, profiler)
        if judge.chat is None and (chat or profiler):
            answers = self._readable_by_embeddings(model, answers)
        if not self.protocol.takes_bare_names:
            warn_of_bare_names(model, answers)
            _warn_of_foreign_citations(model, self.cases, answers)
        return self._run(model, answers, chat, judge)

    def answer_key(self) -> Run | None:
        if not self._has_labels or self._oracle == POOLED:
            return None
        benchmark = self.benchmark
        answers: Answers = [Answer(merged(answer_key(benchmark, case.history, case.oracle))) for case in self.cases]
        return self._run(ANSWER_KEY, answers, None, open_judge(self._settings, benchmark, self._servers))

    def _run(self, model: str, answers: Answers, chat: Chat | None, judge: Judge) -> Run:
        benchmark = self.benchmark
        outcomes = self.protocol(benchmark, judge).mark(self.cases, answers)
        is_a_file = self._oracle not in ("frozen", POOLED)
        variant = self.asking.variant(self._settings) if chat else self._settings.variant()
        return Run(
            model=model,
            board={
                "data": benchmark.title,
                "data_id": benchmark.id,
                "task": "interests",
                "split": self._split,
                "histories": len(self.cases),
                "protocol": self._protocol_name,
                "judge": judge.label,
                "embedding_model": benchmark.catalogue.embedder.name,
                "oracle": f"file {file_digest(Path(self._oracle))[:8]}" if is_a_file else self._oracle,
                "taxonomy": digest(benchmark.category_names)[:8],
                "thresholds": benchmark.rule.model_dump(),
                **self.protocol.board_marks,
            },
            **run_fields(variant, chat),
            outcomes=outcomes,
            judge_sent=judge.chat.sent if judge.chat else {},
            judge_usage=usage_of(judge.chat),
            labels=benchmark.labels,
            left_out=self._left_out,
            category_names=benchmark.category_names,
        )

    def estimate(self, model: str, profiler: Profiler) -> Estimate:
        """The judge's share is a rule of thumb."""
        estimate = self.asking.estimate(model, self._chat(model, profiler), self._shown, self._servers)
        if self._settings.judge != EMBEDDING_JUDGE:
            claims = sum(max(len(case.oracle), 3) for case in self.cases)
            cited = sum(len(history.liked) for history in self._shown)
            load = self.protocol.judge_load(self.benchmark, claims=claims, cited=cited)
            estimate.judge = self._servers.estimate(self._settings.judge, load)
        return estimate

    @staticmethod
    def summarise(runs: Sequence[Run]) -> Summary:
        return board.summarise(runs)

    def _readable_by_embeddings(self, model: str, answers: Answers) -> Answers:
        if readable := without_foreign_names(answers, self.benchmark):
            self._servers.finish(model)  # resuming would only meet the same names
            return readable
        warn_of_unknown_words(model, answers, self.benchmark)
        return answers

    def _chat(self, model: str, profiler: Profiler) -> Chat | None:
        return self._servers.chat_for(model, profiler, to_lower=f"--chunk-size (now {self.asking.chunk_size})")

    def _offline_answers(self, model: str, profiler: Profiler) -> Answers:
        if isinstance(profiler, Path):
            predictions = read_predictions(profiler, self.benchmark.catalogue.positions)
            return predictions_for(profiler, [case.history.id for case in self.cases], predictions)
        if profiler is not None:
            return ask_users_function(profiler, self._shown, model)
        return ask_function(self._baselines.named(model), self._shown, model)


def _open_benchmark(data: Release | Path, settings: Settings, protocol: str, results: Path) -> Benchmark:
    if isinstance(data, Release):
        if settings.taxonomy and protocol != "paper":
            raise GistError(f"Under {protocol}, a release is scored with its own taxonomy. Remove --taxonomy.")
        benchmark = from_release(data, settings.embedding_model)
    elif not data.exists():
        raise GistError(f"There is no {data}. Name a release's folder, or a file in GISTBench's format.")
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
        benchmark = with_supplied_oracle(benchmark, Path(settings.oracle))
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
