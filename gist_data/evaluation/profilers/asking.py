"""What a task tells the profilers: its questions, how to word them, and how to read what comes back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar, get_args

from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.data.history import Catalogue, History
from gist_data.evaluation.event_template import EventTemplate
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.profilers.parser import Parser
from gist_data.evaluation.profilers.shown import history_lines
from gist_data.evaluation.settings import Settings, Variant
from gist_data.storage.files import digest

AnswerT = TypeVar("AnswerT")
Rounds = Sequence[Sequence[str]]  # a chat model's replies about one history, round by round


@dataclass(frozen=True)
class Question:
    """One history that a profiler is asked about. A task may subclass this to add what it needs for marking."""

    case: Case  # it has the labels, which only the task and its answer key may read
    shown: History
    repeat: int = field(default=0, kw_only=True)  # counted from 0; the runner sets it

    @property
    def fits_a_file(self) -> bool:
        """Says whether a file of predictions can answer this. Such a file has one answer for each published history."""
        return True


class Request(NamedTuple):
    prompt: str
    schema: dict[str, Any] | None  # the JSON schema of the reply, or None where any text will do
    expected_reply_tokens: int  # a rule of thumb, for --dry-run


@dataclass(frozen=True)
class Asking(ABC, Generic[AnswerT]):
    """Words a question for a chat model, and reads any profiler's response into the task's type of answer.

    It sends nothing itself, so the evaluator, the audits and Inspect AI can all use it.
    """

    template: str  # the prompt, with {history} still open
    chunk_size: int  # the most events that one request holds
    # As production asks and reads. A task that heeds these lists them in its `options`.
    event_template: EventTemplate | None = field(default=None, kw_only=True)
    parser: Parser | None = field(default=None, kw_only=True)

    usual_chunk_size: ClassVar[int] = 100

    @classmethod
    def answer_type(cls) -> Any:
        """Returns the `Answer` of `Asking[Answer]`. A function's answers are stored as JSON, by that type."""
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]

    @abstractmethod
    def requests(self, history: History, rounds: Rounds = ()) -> list[Request]:
        """Returns the next round of requests, given the replies so far. An empty list ends the conversation."""

    @abstractmethod
    def read_replies(self, history: History, rounds: Rounds) -> AnswerT:
        """Returns a chat model's answer, from its replies in all rounds."""

    @abstractmethod
    def read_result(self, history: History, result: Any) -> AnswerT:
        """Returns a function's answer, from whatever it returned."""

    def as_in_production(self, settings: Settings) -> Self:
        """Returns a copy with the settings' event template and parser."""
        event_template = EventTemplate(settings.event_template) if settings.event_template else None
        return replace(self, event_template=event_template, parser=Parser.of(settings))

    def prompt_about(self, events: History, template: str, *, with_times: bool = False) -> str:
        """Returns the template with the events in place of {history}."""
        if self.event_template is None:
            return template.replace("{history}", history_lines(events, with_times=with_times))
        lines = "\n".join(map(self.event_template.line, events.events()))
        return lines.join(map(self.event_template.described_in, template.split("{history}")))

    def call(self, function: Callable[..., Any], history: History) -> AnswerT:
        """Returns a user's function's answer. A task that calls it in another way, or many times, overrides this."""
        return self.read_result(history, function(history.events()))

    def read_predictions(self, path: Path, catalogue: Catalogue) -> dict[str, AnswerT]:
        """Returns the answers in a file of predictions, by the history's id."""
        raise GistError("A file cannot answer this task. Use a model or a function.")

    def later_load(self, history: History) -> Load:
        """Estimates the rounds after the first, whose prompts are not known before the first replies have come."""
        return Load()

    @property
    def shortening_option(self) -> str:
        """Names the option that the user should lower when a prompt is too long."""
        return f"--chunk-size (now {self.chunk_size})"

    def variant(self, settings: Settings, *, is_chat_model: bool) -> Variant:
        """Returns what the profiler was given, as its run records it."""
        if not is_chat_model:
            return settings.variant()
        variant = settings.variant(
            template=self.template, chunk_size=self.chunk_size, usual_chunk_size=self.usual_chunk_size
        )
        if self.event_template:
            variant.values["event_template"] = self.event_template.text
            variant.changes.append(f"event_template {digest(self.event_template.text)[:6]}")
        if self.parser:
            variant.values["parser"] = self.parser.name
            variant.changes.append(f"parser {self.parser.name}")
        return variant
