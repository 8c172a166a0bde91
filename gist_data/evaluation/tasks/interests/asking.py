"""Gets answers about histories from a chat model, a function or a baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from gist_data.display.progress import track, warn
from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.history import Event, History
from gist_data.evaluation.profilers.chat import Estimate, Load, Servers, ask_all
from gist_data.evaluation.profilers.function import call_for_each
from gist_data.evaluation.profilers.shown import chunks, history_lines
from gist_data.evaluation.settings import Settings, Variant
from gist_data.evaluation.tasks.interests.answers import (
    Answer,
    Answers,
    Interest,
    merged,
    read_documents,
    read_replies,
)
from gist_data.evaluation.tasks.interests.prompt import ANSWER_SCHEMA, CHUNK_SIZE
from gist_data.llm.chat import Chat

_REPLY_TOKENS_AN_EVENT, _REPLY_TOKENS_A_REQUEST = 3, 20

Request = tuple[str, dict[str, Any]]  # a prompt, and its reply's schema


@dataclass(frozen=True)
class Asking:
    """Asks about each chunk of a history alone, and merges the answers by name."""

    template: str  # with the rule filled in, and {history} still open
    chunk_size: int

    usual_chunk_size: ClassVar[int] = CHUNK_SIZE

    def requests(self, history: History) -> list[Request]:
        """One for each chunk."""
        prompts = (self.template.replace("{history}", history_lines(own)) for own in chunks(history, self.chunk_size))
        return [(prompt, ANSWER_SCHEMA) for prompt in prompts]

    def variant(self, settings: Settings) -> Variant:
        return settings.variant(
            template=self.template, chunk_size=self.chunk_size, usual_chunk_size=self.usual_chunk_size
        )

    def estimate(self, model: str, chat: Chat | None, histories: Sequence[History], servers: Servers) -> Estimate:
        return servers.estimate(model, self._unsent(chat, histories))

    def follow_ups(self, history: History, replies: list[str]) -> list[Request]:
        """What is left to ask, given the replies to `requests`."""
        return []

    def answer(self, history: History, replies: list[str], later_replies: list[str]) -> Answer:
        return read_replies(replies, history.catalogue.positions)

    def ask(self, chat: Chat, histories: Sequence[History]) -> Answers:
        first = ask_all(chat, list(map(self.requests, histories)))
        asked = list(zip(histories, first, strict=True))
        later = ask_all(
            chat, [self.follow_ups(history, own) if isinstance(own, list) else [] for history, own in asked]
        )
        answers: Answers = []
        for (history, replies), later_replies in zip(asked, later, strict=True):
            if isinstance(replies, RequestFailedError):
                answers.append(replies)
            elif isinstance(later_replies, RequestFailedError):
                answers.append(later_replies)
            else:
                answers.append(self.answer(history, replies, later_replies))
        return answers

    def _unsent(self, chat: Chat | None, histories: Sequence[History]) -> Load:
        load = Load()
        if chat is None:
            return load
        for history in histories:
            for chunk, (prompt, schema) in zip(chunks(history, self.chunk_size), self.requests(history), strict=True):
                if not chat.has_reply(prompt, schema):
                    load.add(len(prompt), _REPLY_TOKENS_AN_EVENT * len(chunk) + _REPLY_TOKENS_A_REQUEST)
        return load


class NewestFirstAsking(Asking):
    """Chunks start at the newest event and run backwards, as GISTBench's do."""

    def requests(self, history: History) -> list[Request]:
        return super().requests(history.part(slice(None, None, -1)))


def ask_users_function(function: Callable[[list[Event]], Any], histories: Sequence[History], label: str) -> Answers:
    known_ids = histories[0].catalogue.positions
    return call_for_each(function, histories, lambda result: read_documents([result], known_ids), label)


def ask_function(function: Callable[[History], list[Interest]], histories: Sequence[History], label: str) -> Answers:
    """One of ours."""
    return [Answer(merged(function(history))) for history in track(histories, total=len(histories), label=label)]


def warn_of_bare_names(model: str, answers: Answers) -> None:
    named = [own for own in answers if isinstance(own, Answer) and (own.interests or own.bare_names)]
    if 2 * sum(not any(interest.item_ids for interest in own.interests) for own in named) > len(named):
        warn(f"{model} gives names with no citations, which score 0 here. Score its interests with --protocol tags.")
