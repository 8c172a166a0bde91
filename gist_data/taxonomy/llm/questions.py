"""Asks a model one short question about each of many numbered things, a batch a request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gist_data.errors import RefusedError, RequestFailedError
from gist_data.llm.chat import Chat
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.failures import NoAnswerError
from gist_data.llm.text import object_schema, read_json_reply

Answer = TypeVar("Answer")
_TOLERATED_FAILURES = 0.02  # a server may always fail on a few items, and that must not block every build


@dataclass(frozen=True)
class Question(Generic[Answer]):
    """`batch_sizes` has an entry for each attempt. `read` gives None for an answer that it cannot take."""

    label: str
    prompt: Callable[[str], str]  # makes the prompt from the numbered entries
    answer_schema: dict[str, Any]
    read: Callable[[str], Answer | None]
    batch_sizes: tuple[int, ...]

    def prompt_for(self, entries: Sequence[str], attempt: int = 0) -> str:
        numbered = "\n".join(f"{number}. {entry}" for number, entry in enumerate(entries, start=1))
        # This also keeps a stored, unreadable reply from being served again.
        reminder = f"\nThis is attempt {attempt + 1}. Answer for every number, in exactly that form." if attempt else ""
        return self.prompt(numbered) + reminder


def ask_each(chat: Chat, question: Question[Answer], entries: Sequence[str]) -> dict[int, Answer]:
    """Returns answers by the entry's position. What is missing or unreadable is asked again, and at last left out."""
    answers: dict[int, Answer] = {}
    failed: dict[int, RequestFailedError] = {}
    sent: list[tuple[str, dict[str, Any]]] = []
    for attempt, size in enumerate(question.batch_sizes):
        if attempt > 1 and not answers:
            break  # smaller batches will not help either
        missing = [position for position in range(len(entries)) if position not in answers]
        batches = [missing[start : start + size] for start in range(0, len(missing), size)]
        requests = [
            (question.prompt_for([entries[position] for position in batch], attempt), _schema(question, len(batch)))
            for batch in batches
        ]
        sent += requests
        replies = run_concurrently(
            lambda request: chat.ask(*request),
            requests,
            concurrency=chat.endpoint.concurrency,
            label=question.label + (" again" if attempt else ""),
        )
        failed = {}
        for batch, reply in zip(batches, replies, strict=True):
            if isinstance(reply, RefusedError | NoAnswerError):
                continue  # as for an unreadable reply, smaller batches find the entries at fault
            if isinstance(reply, RequestFailedError):
                failed |= dict.fromkeys(batch, reply)
            else:
                answers |= _read(question, reply, batch)
    if not answers:  # forget the useless replies, so that the next build asks a mended server again
        for request in sent:
            chat.forget(*request)
    if len(failed) > _TOLERATED_FAILURES * len(entries):
        raise RequestFailedError(
            f"{question.label} failed for {len(failed):,} of {len(entries):,} ({next(iter(failed.values()))}). "
            "The replies so far are stored: build again to go on."
        )
    return answers


def _schema(question: Question[Answer], count: int) -> dict[str, Any]:
    """Requires a key for each number, so that a server which enforces the schema lets none be skipped or shifted."""
    keys = {str(number): {"$ref": "#/$defs/answer"} for number in range(1, count + 1)}
    return object_schema(**keys) | {"$defs": {"answer": question.answer_schema}}


def _is_numbered(value: Any) -> bool:
    """Also within one wrapping object."""
    if not isinstance(value, dict):
        return False
    return any(str(key).strip(" .").isdecimal() or _is_numbered(inner) for key, inner in value.items())


def _read(question: Question[Answer], reply: str, batch: list[int]) -> dict[int, Answer]:
    document = read_json_reply(reply, _is_numbered)
    if isinstance(document, dict) and len(document) == 1:
        [inner] = document.values()
        if isinstance(inner, dict):  # the model wrapped its answers, as in {"labels": {...}}
            document = inner
    if not isinstance(document, dict):
        return {}
    by_number = {str(key).strip(" ."): value for key, value in document.items()}
    if "0" in by_number:
        return {}  # the model counted from 0, so every answer would be its neighbour's
    answers = {}
    for number, position in enumerate(batch, start=1):
        text = by_number.get(str(number))
        if not isinstance(text, str):
            continue
        answer = question.read(text)
        if answer is not None:
            answers[position] = answer
    return answers
