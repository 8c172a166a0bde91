"""What every kind of profiler offers. The runner knows profilers only through this."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from statistics import median
from typing import ClassVar, TypeVar

from gist_data.errors import RequestFailedError
from gist_data.evaluation.profilers.asking import AnswerT, Asking, Question
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.results import Usage
from gist_data.llm.chat import Chat

QuestionT = TypeVar("QuestionT", bound=Question)


class Profiler(ABC):
    is_baseline: ClassVar[bool] = False
    may_vary: ClassVar[bool] = False  # if not, it is asked once, whatever --repeats says

    def __init__(self, name: str) -> None:
        self.name = name
        self.chat: Chat | None = None  # where it has one, the run records what was sent and used

    def answerable(self, questions: Sequence[QuestionT]) -> Sequence[QuestionT]:
        """Returns those of a task's questions that this kind of profiler can be asked."""
        return questions

    @abstractmethod
    def answer(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> list[AnswerT | RequestFailedError]:
        """Returns an answer for each question, in order. A failure stands in place of an answer that did not come."""

    def unsent(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> Load:
        """Estimates the requests that `answer` would send, without sending any."""
        return Load()

    @property
    def usage(self) -> Usage:
        return usage_of(self.chat)

    def finish(self) -> None:
        """Ends the run, so that the next one asks afresh instead of resuming it."""
        if self.chat:
            self.chat.store.finish()


def usage_of(chat: Chat | None) -> Usage:
    if chat is None:
        return {}
    usage = chat.usage
    return {
        "requests": usage.requests,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cut_off_replies": usage.cut_off_replies,
        "cost": chat.price.of(usage.input_tokens, usage.output_tokens) if chat.price else None,
        "latency": median(usage.seconds) if usage.seconds else None,
        "reported_models": dict(sorted(usage.reported_models.items())),
    }
