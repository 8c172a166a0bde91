"""A user's own function as the profiler."""

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gist_data.display.progress import track
from gist_data.errors import RequestFailedError
from gist_data.evaluation.profilers.asking import AnswerT, Asking, Question
from gist_data.evaluation.profilers.base import Profiler
from gist_data.llm.text import encodable

_LONGEST_MESSAGE = 300


class FunctionProfiler(Profiler):
    """An exception in the function leaves one history unscored, also one that a generator raises while it is read."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        super().__init__(name)
        self._function = function

    def answer(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> list[AnswerT | RequestFailedError]:
        answers: list[AnswerT | RequestFailedError] = []
        for question in track(questions, total=len(questions), label=self.name):
            try:
                answers.append(asking.call(self._function, question.shown))
            except Exception as error:
                answers.append(as_failure(error))
        return answers


def as_failure(error: Exception) -> RequestFailedError:
    """Words an exception in a user's own code, with the place where it was raised."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = traceback.format_exception_only(error)[-1].strip()[:_LONGEST_MESSAGE]
    return RequestFailedError(encodable(f"{cause} ({Path(place.filename).name}, line {place.lineno})"))
