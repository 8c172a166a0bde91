"""A user's own function as the profiler."""

import functools
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

from gist_data.display.progress import say
from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.history import History
from gist_data.evaluation.profilers.answer_store import AnswerStore, Timed
from gist_data.evaluation.profilers.asking import AnswerT, Asking, Question
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.profilers.users_code import USERS_ERRORS, as_failure, blocking, is_async, within
from gist_data.evaluation.results import Usage
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.reply_store import RunScope


class FunctionProfiler(Profiler):
    """An exception in the function leaves one history unscored, also one that a generator raises while it is read."""

    may_vary = True

    def __init__(self, name: str, function: Callable[..., Any], servers: Servers) -> None:
        super().__init__(name)
        self._function = function
        self._servers = servers
        settings = servers.settings
        self._timeout = settings.timeout
        # A function that a program hands over may not be safe on threads, unless it says so with `concurrency`.
        is_concurrent = is_async(function) or "concurrency" in settings.model_fields_set
        self._concurrency = settings.concurrency if is_concurrent else 1
        self._store: AnswerStore[Any] | None = None
        self._calls = 0
        self._seconds: list[float] = []

    def answer(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> list[AnswerT | RequestFailedError]:
        store = self._opened_store(asking)
        keys = list(map(store.key_of, questions))
        results: list[Timed[AnswerT] | RequestFailedError | None] = list(map(store.find, keys))
        missing = [index for index, result in enumerate(results) if result is None]
        if len(missing) < len(questions):
            say(f"Using {len(questions) - len(missing):,} stored answers of {self.name}, whose code is unchanged.")

        def ask(index: int) -> Timed[AnswerT]:
            call = functools.partial(self._call, asking, questions[index].shown)
            timed = call() if self._concurrency == 1 else within(self._timeout, call)
            store.add(keys[index], timed)
            return timed

        store.note_sources()
        try:
            fresh = run_concurrently(ask, missing, concurrency=self._concurrency, label=self.name)
        finally:
            store.note_sources()
        for index, result in zip(missing, fresh, strict=True):
            results[index] = result
        self._calls += len(missing)
        self._seconds += [result.seconds for result in results if isinstance(result, Timed)]
        return [result.answer if isinstance(result, Timed) else result for result in results if result is not None]

    def unsent(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> Load:
        store = self._opened_store(asking)
        return Load(sum(store.find(store.key_of(question)) is None for question in questions))

    @property
    def usage(self) -> Usage:
        return {"requests": self._calls, "latency": median(self._seconds) if self._seconds else None}

    def finish(self) -> None:
        if self._store:
            self._store.finish()

    def _opened_store(self, asking: Asking[AnswerT]) -> AnswerStore[AnswerT]:
        if self._store is None:
            settings = self._servers.settings
            scope = RunScope(settings.name, settings.reuse_replies)
            self._store = AnswerStore(self._servers.replies(), scope, self.name, self._function, asking)
        return self._store

    def _call(self, asking: Asking[AnswerT], history: History) -> Timed[AnswerT]:
        started = time.perf_counter()
        try:
            answer = asking.call(blocking(self._function, self._timeout), history)
        except USERS_ERRORS as error:
            raise as_failure(error) from None
        return Timed(answer, time.perf_counter() - started)
