"""A release as a task for Inspect AI, with our prompts and our scores: `inspect eval gist_data/interests`."""

import functools
import os
import threading
from pathlib import Path

import anyio
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageUser, GenerateConfig, ModelName, ResponseSchema, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import JSONSchema

from gist_data.config import validated
from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.profilers.chat import Servers
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.interests.asking import Request
from gist_data.evaluation.tasks.interests.task import InterestsTask
from gist_data.llm.target import OPENAI_KEY_VARIABLE, may_get_openai_key
from gist_data.llm.text import encodable

_REPLIES = "gist_data/replies"
_FAILED_ENDINGS = ("content_filter", "model_length")


@task
def interests(
    release: str,
    split: str = "test",
    n: int | None = None,
    protocol: str | None = None,
    prompt: str | None = None,
    chunk_size: int | None = None,
) -> Task:
    """The arguments are those of `gist-data evaluate`."""
    if not Path(release).is_dir():
        raise GistError(f"There is no release at {Path(release).absolute()}. Give -T release= its full path.")
    given = {"split": split, "n": n, "protocol": protocol, "prompt": prompt, "chunk_size": chunk_size}
    settings, unused = validated(Settings, given, origin="gist_data/interests"), Path()  # a release stores nothing
    ours = InterestsTask(Path(release), settings, unused, Servers(settings, unused))
    samples = [
        Sample(
            id=case.history.id,
            input=ours.asking.requests(case.history)[0][0],
            target=[ours.benchmark.category_names[category] for category in sorted(case.oracle)],
            metadata={"position": position, "cohort": case.cohort, "segment": case.segment},
        )
        for position, case in enumerate(ours.cases)
    ]
    asking, marking = _solver_and_scorer(ours)
    return Task(
        dataset=MemoryDataset(samples, name=ours.benchmark.title),
        setup=keep_openai_key(),
        solver=asking,
        scorer=marking,
        config=GenerateConfig(temperature=settings.temperature, max_tokens=settings.max_tokens),
    )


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


def _solver_and_scorer(ours: InterestsTask) -> tuple[Solver, Scorer]:
    """Inspect logs the arguments of these, so they take none and close over the task."""
    protocol, lock = ours.protocol(ours.benchmark, EmbeddingJudge(ours.benchmark.catalogue)), threading.Lock()

    @solver
    def ask_for_interests() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            history = ours.cases[state.metadata["position"]].history
            replies = [await _ask(state, request) for request in ours.asking.requests(history)]
            later_replies = [await _ask(state, request) for request in ours.asking.follow_ups(history, replies)]
            state.store.set(_REPLIES, [replies, later_replies])
            return state

        return solve

    def marked(state: TaskState) -> Score:
        """Another solver leaves one reply, which is taken for the whole answer."""
        case = ours.cases[state.metadata["position"]]
        answer = ours.asking.answer(case.history, *state.store.get(_REPLIES, [[state.output.completion], []]))
        with lock:
            [outcome] = protocol.mark([case], [answer])
        scores = protocol.score(outcome)
        return Score(
            value=scores.score,
            answer="; ".join(dict.fromkeys(claim.interest for claim in outcome.claims)),
            explanation="\n".join(f"{claim.interest}: {claim.reason or 'verified'}" for claim in outcome.claims),
            metadata=vars(scores) | {"status": outcome.status},
        )

    @scorer(metrics=[mean(), stderr(cluster="cohort")])
    def gist_score() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            return await anyio.to_thread.run_sync(functools.partial(marked, state))

        return score

    return ask_for_interests(), gist_score()


async def _ask(state: TaskState, request: Request) -> str:
    prompt, schema = request
    form = ResponseSchema(name="answer", json_schema=JSONSchema.model_validate(schema), strict=True)
    system = [message for message in state.messages if message.role == "system"]
    output = await get_model().generate(
        [*system, ChatMessageUser(content=prompt)], config=GenerateConfig(response_schema=form)
    )
    if output.error or output.stop_reason in _FAILED_ENDINGS:
        raise RequestFailedError(f"No answer came: {output.error or output.stop_reason}")
    state.output = output
    state.messages.append(output.message)
    return encodable(output.completion)
