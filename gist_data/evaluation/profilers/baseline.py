"""One of a task's own functions as the profiler: a baseline, or the answer key."""

from collections.abc import Callable, Sequence
from typing import Any

from gist_data.display.progress import track
from gist_data.errors import RequestFailedError
from gist_data.evaluation.profilers.asking import AnswerT, Asking, Question
from gist_data.evaluation.profilers.base import Profiler

BASELINE_PREFIX = "baseline/"


class BaselineProfiler(Profiler):
    """The function takes a question and returns the task's type of answer. An exception in it is a bug of ours."""

    is_baseline = True

    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        super().__init__(name)
        self._function = function

    def answer(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> list[AnswerT | RequestFailedError]:
        return [self._function(question) for question in track(questions, total=len(questions), label=self.name)]
