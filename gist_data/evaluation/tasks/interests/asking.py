"""Gets answers about histories from a chat model, a function or a baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gist_data.display.progress import track
from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.history import History
from gist_data.evaluation.profilers.chat import Estimate, Servers, ask_all
from gist_data.evaluation.profilers.shown import chunks, history_lines
from gist_data.evaluation.tasks.interests.answers import Answer, Answers, merged, read_interests, read_replies
from gist_data.evaluation.tasks.interests.prompt import ANSWER_SCHEMA
from gist_data.llm.chat import Chat

_REPLY_TOKENS_AN_EVENT, _REPLY_TOKENS_A_REQUEST = 3, 20


@dataclass(frozen=True)
class Asking:
    """Asks about each chunk of a history alone, and merges the answers by name."""

    template: str  # with the rule filled in, and {history} still open
    chunk_size: int

    def prompts(self, history: History) -> list[str]:
        return [self.template.replace("{history}", history_lines(own)) for own in chunks(history, self.chunk_size)]

    def estimate(self, model: str, chat: Chat | None, histories: Sequence[History], servers: Servers) -> Estimate:
        requests = characters = events = 0
        for history in histories:
            for chunk, prompt in zip(chunks(history, self.chunk_size), self.prompts(history), strict=True):
                if chat and not chat.has_reply(prompt, ANSWER_SCHEMA):
                    requests, characters, events = requests + 1, characters + len(prompt), events + len(chunk)
        output_tokens = _REPLY_TOKENS_AN_EVENT * events + _REPLY_TOKENS_A_REQUEST * requests
        return servers.estimate(model, requests=requests, characters=characters, output_tokens=output_tokens)

    def ask(self, chat: Chat, histories: Sequence[History]) -> Answers:
        replies = ask_all(chat, list(map(self.prompts, histories)), ANSWER_SCHEMA)
        return [own if isinstance(own, RequestFailedError) else read_replies(own) for own in replies]


def ask_function(function: Callable[[History], Any], histories: Sequence[History], label: str) -> Answers:
    answers: Answers = []
    for history in track(histories, total=len(histories), label=label):
        interests = read_interests(function(history))
        answers.append(Answer(merged(interests or ()), unparsable_replies=interests is None))
    return answers
