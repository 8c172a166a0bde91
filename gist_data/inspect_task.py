"""A release as a task for Inspect AI, with our prompts and our scores: `inspect eval gist_data/interests`."""

import contextlib
import functools
import os
import threading
from pathlib import Path
from typing import Any

import anyio
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import (
    ChatMessageUser,
    ContentReasoning,
    ContentText,
    GenerateConfig,
    ModelName,
    ModelOutput,
    ResponseSchema,
    get_model,
)
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import JSONSchema

from gist_data.config import validated
from gist_data.display.progress import warn
from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.judges import open_judge
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.profilers.asking import Request
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.results import JudgeCheck
from gist_data.evaluation.settings import EMBEDDING_JUDGE, Settings
from gist_data.evaluation.tasks.interests.foreign_names import without_foreign_names
from gist_data.evaluation.tasks.interests.task import InterestsTask
from gist_data.llm.reply import TRIES_WHILE_BLANK, answer_text, holds_an_answer, read_message
from gist_data.llm.target import OPENAI_KEY_VARIABLE, may_get_openai_key
from gist_data.llm.truncation import LOWEST_CAP, CutPrompts

_REPLIES = "gist_data/replies"
_METRICS = [mean(), stderr(cluster="cohort")]
_FAILED_ENDINGS = ("content_filter", "model_length")


@task
def interests(
    release: str,
    split: str = "test",
    n: int | None = None,
    protocol: str | None = None,
    prompt: str | None = None,
    chunk_size: int | None = None,
    list_categories: bool | None = None,
    judge: str = EMBEDDING_JUDGE,
    judge_base_url: str | None = None,
    judge_api_key_env: str | None = None,
    results: str = "results",
) -> Task:
    """The arguments are those of `gist-data evaluate`. Only a judge's verdicts are kept in `results`."""
    marking: dict[str, Any] = {
        "protocol": protocol,
        "judge": judge,
        "judge_base_url": judge_base_url,
        "judge_api_key_env": judge_api_key_env,
    }
    interests_task = _open(
        release, split=split, n=n, prompt=prompt, chunk_size=chunk_size, list_categories=list_categories, **marking
    )
    samples = [
        Sample(
            id=case.history.id,
            input=interests_task.asking.requests(case.history)[0].prompt,
            target=[interests_task.benchmark.category_names[category] for category in sorted(case.oracle)],
            metadata={"data_id": interests_task.benchmark.id, "cohort": case.cohort, "segment": case.segment},
        )
        for case in interests_task.cases
    ]
    defaults = Settings()
    return Task(
        dataset=MemoryDataset(samples, name=interests_task.benchmark.title),
        setup=keep_openai_key(),
        solver=_solver_for(interests_task),
        scorer=_logged_scorer(str(Path(release).absolute()), results=str(Path(results).absolute()), **marking),
        config=GenerateConfig(temperature=defaults.temperature, max_tokens=defaults.max_tokens),
        fail_on_error=float(len(samples) // 2 + 1),  # once most samples have no answer
    )


@scorer(metrics=_METRICS)
def gist_score(
    release: str,
    protocol: str | None = None,
    judge: str = EMBEDDING_JUDGE,
    judge_base_url: str | None = None,
    judge_api_key_env: str | None = None,
    results: str = "results",
) -> Scorer:
    """Inspect logs these arguments, and makes the scorer from them again for `inspect score`."""
    server = {"judge_base_url": judge_base_url, "judge_api_key_env": judge_api_key_env}
    interests_task = _open(release, split="all", protocol=protocol, judge=judge, **server)
    benchmark, settings = interests_task.benchmark, interests_task.settings
    cases = {case.history.id: case for case in interests_task.cases}
    marker = interests_task.protocol(benchmark, open_judge(settings, benchmark, Servers(settings, Path(results))))
    lock = threading.Lock()

    @functools.cache
    def judge_check() -> JudgeCheck | None:
        check = interests_task.check_judge(marker.judge)
        if check and check.is_weak:
            warn(check.in_words)
        return check

    def marked(state: TaskState) -> Score:
        if state.metadata.get("data_id", benchmark.id) != benchmark.id or state.sample_id not in cases:
            raise GistError(f"This log was not made on the release at {release}. Name its own with -S release=.")
        replies = state.store.get(_REPLIES)
        if replies is None:  # another solver leaves one reply, which is taken for the whole answer
            if (text := _answer_in(state.output)) is None:
                return Score.unscored(explanation="No answer came.")
            replies = [[text], []]
        case = cases[str(state.sample_id)]
        answer = interests_task.asking.read_replies(case.history, replies)
        is_offline = isinstance(marker.judge, EmbeddingJudge)
        if is_offline and (readable := without_foreign_names([answer], benchmark)):
            return Score.unscored(explanation=str(readable[0]))
        with lock:
            check = judge_check()
        try:
            with lock if is_offline else contextlib.nullcontext():
                outcome = marker.mark_one(case, answer)
        except RequestFailedError as failure:
            return Score.unscored(explanation=f"The judge gave no verdict: {failure}")
        with lock:
            interests_task.note_sensitive_claims([case], [outcome])
        scores = marker.score(outcome)
        findings = outcome.model_dump(include={"status", "has_invented", "sensitive", "cut_names"})
        return Score(
            value=scores.score,
            answer="; ".join(dict.fromkeys(claim.interest for claim in outcome.claims)),
            explanation="\n".join(f"{claim.interest}: {claim.reason or 'verified'}" for claim in outcome.claims),
            metadata=vars(scores) | findings | ({"judge_check": check.document} if check else {}),
        )

    async def score(state: TaskState, target: Target) -> Score:
        return await anyio.to_thread.run_sync(functools.partial(marked, state))

    return score


@scorer(metrics=_METRICS, name="gist_data/gist_score")
def _logged_scorer(release: str, **marking: Any) -> Scorer:
    """Inspect logs a scorer's name without its package, and cannot find it by that. This name keeps the package."""
    return gist_score(release, **marking)


@solver
def keep_openai_key() -> Solver:
    """Inspect's `openai` provider sends OPENAI_API_KEY to whatever --model-base-url names."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        from openai import AsyncOpenAI  # slow to import

        model = get_model()
        client = getattr(model.api, "client", None)
        if isinstance(client, AsyncOpenAI) and not may_get_openai_key(str(client.base_url)):
            client.organization = client.project = None  # it reads these from the environment too
            if ModelName(model).api == "openai" and client.api_key == os.environ.get(OPENAI_KEY_VARIABLE):
                raise GistError(
                    f"{OPENAI_KEY_VARIABLE} goes only to OpenAI and to OPENAI_BASE_URL, so nothing was sent. For "
                    "another server, use --model openai-api/NAME/MODEL, with NAME_BASE_URL and NAME_API_KEY."
                )
        return state

    return solve


def _open(release: str, **given: Any) -> InterestsTask:
    if not Path(release).is_dir():
        raise GistError(f"There is no release at {Path(release).absolute()}. Give release= its full path.")
    settings, unused = validated(Settings, given, origin="gist_data/interests"), Path()  # a release stores nothing
    return InterestsTask(Path(release), settings, unused)


def _solver_for(interests_task: InterestsTask) -> Solver:
    """Inspect logs a solver's arguments, so this one takes none and closes over the task."""
    histories = {case.history.id: case.history for case in interests_task.cases}
    cut_prompts = CutPrompts(lambda prompt: anyio.from_thread.run(_count_tokens, prompt))

    @solver
    def ask_for_interests() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            history = histories[str(state.sample_id)]
            rounds: list[list[str]] = []
            outputs: list[ModelOutput] = []
            while requests := interests_task.asking.requests(history, rounds):
                answered = [await _ask(state, request, cut_prompts) for request in requests]
                outputs += [output for output, _ in answered]
                rounds.append([text for _, text in answered])
            if len(rounds) == 1:
                rounds.append([])  # a log always holds two rounds
            # Only now, or the last part of a failed history would pass for another solver's whole answer.
            state.output = outputs[-1]
            state.messages.extend(output.message for output in outputs)
            state.store.set(_REPLIES, rounds)
            return state

        return solve

    return ask_for_interests()


async def _ask(state: TaskState, request: Request, cut_prompts: CutPrompts) -> tuple[ModelOutput, str]:
    prompt = request.prompt
    form = None
    if request.schema:
        form = ResponseSchema(name="answer", json_schema=JSONSchema.model_validate(request.schema), strict=True)
    system = [message for message in state.messages if message.role == "system"]
    for _ in range(TRIES_WHILE_BLANK):
        output = await get_model().generate(
            [*system, ChatMessageUser(content=prompt)], config=GenerateConfig(response_schema=form)
        )
        tokens = _prompt_tokens(output)
        if tokens and await anyio.to_thread.run_sync(cut_prompts.is_cut, prompt, tokens):
            raise RequestFailedError(f"The server cut the prompt to {tokens:,} tokens. Give it a longer context.")
        if (text := _answer_in(output)) is not None:
            return output, text
        if cause := _failure_of(output):
            raise RequestFailedError(f"No answer came: {cause}")
        if not output.empty and output.stop_reason == "max_tokens":
            raise RequestFailedError("No answer came before the cap on tokens. Raise --max-tokens.")
    raise RequestFailedError("No answer came: the replies were blank")


async def _count_tokens(prompt: str) -> int | None:
    return _prompt_tokens(await get_model().generate(prompt, config=GenerateConfig(max_tokens=LOWEST_CAP)))


def _prompt_tokens(output: ModelOutput) -> int | None:
    usage = output.usage
    if usage is None:
        return None
    return usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)


def _failure_of(output: ModelOutput) -> str | None:
    if output.error or output.empty:
        return output.error
    if any(isinstance(part, ContentText) and part.refusal for part in output.message.content):
        return "the model refused"
    return output.stop_reason if output.stop_reason in _FAILED_ENDINGS else None


def _answer_in(output: ModelOutput) -> str | None:
    if output.empty or _failure_of(output):
        return None
    message, is_cut_off = output.message, output.stop_reason == "max_tokens"
    fields = {
        "content": message.text,
        "reasoning": [part.reasoning for part in message.content if isinstance(part, ContentReasoning)],
        "tool_calls": [{"function": {"arguments": call.arguments}} for call in message.tool_calls or []],
    }
    text = answer_text(*read_message({"message": fields}), is_cut_off=is_cut_off)
    return text if holds_an_answer(text, is_cut_off=is_cut_off, is_json=True) else None
