"""Makes a `Run`: what was measured, what the profiler was given, what it used, and its outcomes."""

from collections.abc import Sequence
from typing import Any

from gist_data.credentials import masked
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.profilers.base import Profiler, usage_of
from gist_data.evaluation.results import JudgeCheck, Outcome, Run
from gist_data.evaluation.settings import Variant
from gist_data.evaluation.task import Task
from gist_data.llm.chat import Chat
from gist_data.storage.files import digest


def record_run(
    task: Task[Any, Any], profiler: Profiler, judge: Judge, outcomes: Sequence[Outcome], check: JudgeCheck | None
) -> Run:
    chat = profiler.chat
    variant = task.asking.variant(task.settings, is_chat_model=chat is not None)
    if chat:
        variant = _with_server(variant, chat)
    return Run(
        model=profiler.name,
        board={
            "data": task.benchmark.title,
            "data_id": task.benchmark.id,
            "task": task.settings.task,
            "split": task.split,
            "histories": len({question.case.history.id for question in task.questions}),
            **({"real_of": real["release_id"]} if (real := task.benchmark.real) else {}),
            **task.board_settings(judge),
        },
        variant=variant.values,
        changes=variant.changes,
        sent=chat.sent if chat else {},
        judge_sent=judge.chat.sent if judge.chat else {},
        usage=profiler.usage,
        judge_usage=usage_of(judge.chat),
        judge_check=check,
        sensitive_subjects=task.sensitive_subjects,
        labels=task.benchmark.labels,
        left_out=task.left_out,
        category_names=task.category_names,
        outcomes=list(outcomes),
    )


def _with_server(variant: Variant, chat: Chat) -> Variant:
    """The same name at another URL is another model, as it is with another system prompt, body or headers."""
    additions = masked(chat.target.additions)
    return Variant(
        values=variant.values | additions | {"base_url": chat.target.public_url},
        changes=[*variant.changes, *(f"{name} {digest(value)[:6]}" for name, value in additions.items())],
    )
