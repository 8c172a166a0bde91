"""A chat model as the profiler."""

from collections.abc import Callable, Sequence

from gist_data.display.progress import warn
from gist_data.errors import RequestFailedError
from gist_data.evaluation.profilers.asking import AnswerT, Asking, Question, Request
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.estimate import Load
from gist_data.llm.chat import Chat
from gist_data.llm.concurrency import run_concurrently


class ChatProfiler(Profiler):
    """Asks in rounds. The requests of one round, about all histories, share one queue."""

    chat: Chat
    may_vary = True

    def __init__(self, chat: Chat, *, reopen: Callable[[], Chat] | None = None) -> None:
        """With `reopen`, a run that turns out to have resumed on another model is asked again, in a new chat."""
        super().__init__(chat.endpoint.model)
        self.chat = chat
        self._reopen = reopen

    def answer(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> list[AnswerT | RequestFailedError]:
        answers = self._converse(asking, questions)
        if self._reopen and retire_replies_of_another_model(self.chat):
            self.chat = self._reopen()
            answers = self._converse(asking, questions)
        return answers

    def unsent(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> Load:
        """A history's later rounds count as sent once all of its first round is."""
        load = Load()
        for question in questions:
            requests = asking.requests(question.shown)
            unsent = [
                request
                for request in requests
                if not self.chat.has_reply(request.prompt, request.schema, repeat=question.repeat)
            ]
            for request in unsent:
                load += Load(1, len(request.prompt), request.expected_reply_tokens)
            if unsent:
                load += asking.later_load(question.shown)
        return load

    def _converse(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> list[AnswerT | RequestFailedError]:
        rounds: list[list[list[str]]] = [[] for _ in questions]
        failures: dict[int, RequestFailedError] = {}
        unfinished = list(range(len(questions)))
        while unfinished:
            queue = [
                (index, request)
                for index in unfinished
                for request in asking.requests(questions[index].shown, rounds[index])
            ]
            asked = list(dict.fromkeys(index for index, _ in queue))
            for index in asked:
                rounds[index].append([])
            replies = self._send([(request, questions[index].repeat) for index, request in queue])
            for (index, _), reply in zip(queue, replies, strict=True):
                if isinstance(reply, RequestFailedError):
                    failures.setdefault(index, reply)
                else:
                    rounds[index][-1].append(reply)
            unfinished = [index for index in asked if index not in failures]
        return [
            failures.get(index) or asking.read_replies(question.shown, rounds[index])
            for index, question in enumerate(questions)
        ]

    def _send(self, requests: Sequence[tuple[Request, int]]) -> list[str | RequestFailedError]:
        def ask(repeated: tuple[Request, int]) -> str:
            request, repeat = repeated
            return self.chat.ask(request.prompt, request.schema, repeat=repeat)

        return run_concurrently(ask, requests, concurrency=self.chat.endpoint.concurrency, label=self.name)


def retire_replies_of_another_model(chat: Chat) -> bool:
    """Says whether the run was resumed on another model. If so, a new chat asks again for the earlier replies."""
    change = chat.store.retire_outdated()
    if not change:
        return False
    old, new = (" and ".join(sorted(names)) for names in change)
    warn(
        f"The model behind {chat.endpoint.model} changed from {old} to {new} while the run was unfinished. "
        "Asking again."
    )
    return True
