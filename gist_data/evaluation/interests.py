"""The interests task: gets each model's answers, has them verified, and stores the run."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gist_data.config import validated
from gist_data.errors import GistError, RequestFailedError, suggest
from gist_data.evaluation import gistbench
from gist_data.evaluation.answers import Answer, read_predictions
from gist_data.evaluation.baselines import BASELINES, Baselines
from gist_data.evaluation.benchmark import Benchmark, Case, from_release
from gist_data.evaluation.history import Event
from gist_data.evaluation.judges import EmbeddingJudge, Judge, LlmJudge
from gist_data.evaluation.paper import Paper
from gist_data.evaluation.profilers import Answers, ChatProfiler, ask_function, usage_of
from gist_data.evaluation.prompts import ANSWER_SCHEMA, TASK, capped, chunks, rule_in_words
from gist_data.evaluation.results import Example, Outcome, Run
from gist_data.evaluation.settings import EMBEDDING_JUDGE, Settings, replies_of
from gist_data.evaluation.strict import Strict
from gist_data.evidence import EXPLICIT_POSITIVE, EvidenceRule
from gist_data.files import digest, file_digest
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.cost import CHARACTERS_A_TOKEN, Budget
from gist_data.progress import warn
from gist_data.release.read import Release
from gist_data.taxonomy.exchange import read_taxonomy

POOLED = "pooled"
_EXAMPLES, _EXAMPLE_EVENTS = 5, 1_000
_REPLY_TOKENS_AN_EVENT = 3

Profiler = Callable[[list[Event]], Any] | Path | None  # a function, a file of predictions, or the model of that name


def open_benchmark(data: Path, settings: Settings, results: Path) -> Benchmark:
    if not data.exists():
        raise GistError(f"There is no {data}. Name a release's folder, or a file in GISTBench's format.")
    if data.is_dir():
        if settings.taxonomy and settings.protocol == "strict":
            raise GistError("Under strict, a release is scored with its own taxonomy. Remove --taxonomy.")
        benchmark = from_release(Release.open(data), settings.embedding_model)
    else:
        benchmark = gistbench.read_file(data, settings.embedding_model)
        if settings.protocol == "strict" or (settings.max_events and settings.keep == "balanced"):
            labelled = gistbench.with_derived_labels(benchmark, settings.taxonomy, results)
            only_topics = dataclasses.replace(benchmark, item_categories=labelled.item_categories)
            benchmark = labelled if settings.protocol == "strict" else only_topics
    if settings.thresholds:
        rule = validated(EvidenceRule, benchmark.rule.model_dump() | settings.thresholds, origin="--threshold")
        benchmark = benchmark.with_rule(rule) if benchmark.category_names else dataclasses.replace(benchmark, rule=rule)
    if settings.protocol == "paper" and settings.taxonomy:
        names = {category.id: category.name for category in read_taxonomy(str(settings.taxonomy)).categories}
        benchmark = dataclasses.replace(benchmark, category_names=names)
    if settings.oracle not in (None, POOLED):
        benchmark = gistbench.with_supplied_oracle(benchmark, Path(settings.oracle))
    return benchmark


def verify_answers(
    protocol: Strict | Paper, benchmark: Benchmark, cases: Sequence[Case], answers: Answers, concurrency: int = 1
) -> list[Outcome]:
    protocol.prepare(
        [interest.name for answer in answers if isinstance(answer, Answer) for interest in answer.interests]
    )

    def verify(index: int) -> Outcome:
        case, answer = cases[index], answers[index]
        if isinstance(answer, RequestFailedError):
            raise answer
        claims = protocol.verify(case, answer.interests)
        if index >= _EXAMPLES:
            for claim in claims:
                claim.cited = claim.kept = None
        categories, counts = benchmark.category_counts(case.history)
        explicit = categories[counts[:, EXPLICIT_POSITIVE] >= benchmark.rule.explicit_positives].tolist()
        return outcome_of(
            case,
            status=answer.status,
            replies=answer.replies,
            unparsable_replies=answer.unparsable_replies,
            claims=claims,
            oracle=sorted(case.oracle),
            explicit_oracle=sorted(case.oracle.intersection(explicit)),
        )

    verified = run_concurrently(verify, range(len(cases)), concurrency=concurrency, label="Scoring")
    return [
        outcome if isinstance(outcome, Outcome) else outcome_of(case, status="error", error=str(outcome))
        for case, outcome in zip(cases, verified, strict=True)
    ]


def outcome_of(case: Case, **fields: Any) -> Outcome:
    return Outcome(user_id=case.history.id, cohort=case.cohort, events=len(case.history), **fields)


def describe_variant(settings: Settings, *, template: str | None) -> dict[str, Any]:
    """A run's `variant` and `changes`. `template` is the prompt of a chat model."""
    variant, defaults = (source.variant(is_llm=template is not None) for source in (settings, Settings()))
    changes = [f"{name} {value}" for name, value in variant.items() if value != defaults[name]]
    if template is not None:
        variant["prompt"] = template
        changes += [f"prompt {digest(template)[:6]}"] * bool(settings.prompt)
    return {"variant": variant, "changes": changes}


class InterestsTask:
    def __init__(self, data: Path, settings: Settings, results: Path) -> None:
        self._settings = settings
        self._benchmark = benchmark = open_benchmark(data, settings, results)
        self._replies = replies_of(results)
        self.budget = Budget(settings.budget)
        is_frozen = (data.is_dir() and not settings.taxonomy) or settings.protocol == "strict"
        self._oracle = settings.oracle or ("frozen" if is_frozen else POOLED)

        self._split = settings.split if data.is_dir() else "all"  # a file has no splits
        cases = benchmark.select(self._split)
        scorable = [case for case in cases if case.oracle or settings.protocol == "paper"]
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
        rule = rule_in_words(benchmark.rule, benchmark.signals, settings.protocol)
        self._template = settings.template(TASK).replace("{rule}", rule)
        self._embedding_judge = EmbeddingJudge(benchmark.catalogue)
        self._baselines = Baselines(benchmark.catalogue, benchmark.popularity, benchmark.rule)

    def run(self, model: str, profiler: Profiler = None) -> Run:
        settings, benchmark = self._settings, self._benchmark
        judge = self._judge(model)
        chat_profiler = self._chat_profiler(model, profiler)
        answers = chat_profiler.ask(self._shown) if chat_profiler else self._offline_answers(model, profiler)
        _warn_of_foreign_citations(model, self._cases, answers)
        protocol = Strict(benchmark, judge) if settings.protocol == "strict" else Paper(benchmark, judge)
        return Run(
            model=model,
            board={
                "data": benchmark.title,
                "data_id": benchmark.id,
                "task": "interests",
                "split": self._split,
                "histories": len(self._cases),
                "protocol": settings.protocol,
                "judge": judge.label,
                "embedding_model": benchmark.catalogue.embedder.name,
                "oracle": self._oracle
                if self._oracle in ("frozen", POOLED)
                else f"file {file_digest(Path(self._oracle))[:8]}",
                "taxonomy": digest(benchmark.category_names)[:8],
                "thresholds": benchmark.rule.model_dump(),
            },
            **describe_variant(settings, template=self._template if chat_profiler else None),
            outcomes=verify_answers(protocol, benchmark, self._cases, answers, judge.concurrency),
            usage=usage_of(chat_profiler.chat if chat_profiler else None),
            judge_usage=usage_of(judge.chat if isinstance(judge, LlmJudge) else None),
            labels=benchmark.labels,
            left_out=self._left_out,
            category_names=benchmark.category_names,
            examples=[
                Example(
                    user_id=case.history.id,
                    events=[(e.item_id, e.signal, e.text) for e in case.history.part(slice(_EXAMPLE_EVENTS)).events()],
                )
                for case in self._cases[:_EXAMPLES]
            ],
        )

    def estimate(self, model: str, profiler: Profiler = None) -> dict[str, Any]:
        """What a run would still send, with no request made. The judge's share is a rule of thumb."""
        settings, requests, characters, events = self._settings, 0, 0, 0
        chat_profiler = self._chat_profiler(model, profiler)
        for chunk in (chunk for history in self._shown for chunk in chunks(history, settings.chunk_size)):
            if chat_profiler and not chat_profiler.chat.has_reply(prompt := chat_profiler.prompt(chunk), ANSWER_SCHEMA):
                requests, characters, events = requests + 1, characters + len(prompt), events + len(chunk)
        estimate = estimated_usage(
            settings, model, requests, characters, _REPLY_TOKENS_AN_EVENT * events + 20 * requests
        )
        if settings.judge != EMBEDDING_JUDGE:
            texts = self._benchmark.catalogue.texts
            text_length = sum(map(len, texts)) / len(texts)
            claims = sum(max(len(case.oracle), 3) for case in self._cases)
            cited = sum(len(history.liked) for history in self._shown)
            judging = estimated_usage(
                settings, settings.judge, 2 * claims, (cited + 55 * claims) * (text_length + 7), 3 * cited + 30 * claims
            )
            estimate["judge"] = judging
        return estimate

    def _judge(self, model: str) -> Judge:
        if self._settings.judge == EMBEDDING_JUDGE:
            return self._embedding_judge
        if self._settings.judge == model:
            warn(f"{model} is judging its own answers, which may favour it.")
        return LlmJudge(self._benchmark.catalogue, self._settings.judge_chat(self._replies, self.budget))

    def _chat_profiler(self, model: str, profiler: Profiler) -> ChatProfiler | None:
        if profiler is not None or model.startswith("baseline/"):
            return None
        return ChatProfiler(
            self._settings.chat(model, self._replies, self.budget), self._template, self._settings.chunk_size
        )

    def _offline_answers(self, model: str, profiler: Profiler) -> Answers:
        if isinstance(profiler, Path):
            predictions = read_predictions(profiler)
            report_missing(profiler, [case.history.id for case in self._cases], predictions)
            return [predictions.get(case.history.id, Answer([], replies=0)) for case in self._cases]
        if profiler is not None:
            return ask_function(lambda history: profiler(history.events()), self._shown, model)
        if model not in BASELINES:
            raise GistError(f"There is no {model}. {suggest(model, BASELINES)}")
        return ask_function(self._baselines.named(model), self._shown, model)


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


def estimated_usage(
    settings: Settings, model: str, requests: int, characters: float, output_tokens: int
) -> dict[str, Any]:
    input_tokens = math.ceil(characters / CHARACTERS_A_TOKEN)
    price = settings.price(model) if requests else None
    cost = price.of(input_tokens, output_tokens) if price else None if requests else 0
    return {
        "model": model,
        "requests": requests,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cost": cost,
    }


def report_missing(path: Path, wanted: Sequence[str], predictions: dict[str, Any]) -> None:
    missing = sum(user not in predictions for user in wanted)
    if missing == len(wanted) and predictions:
        raise GistError(f"{path} answers none of these histories, such as {wanted[0]}. Check its user ids and --split.")
    if missing:
        warn(f"{path} has no line for {missing:,} of the {len(wanted):,} histories. They score 0.")
