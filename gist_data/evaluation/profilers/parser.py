"""A team's own reader of a chat model's replies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from gist_data.evaluation.profilers.users_code import USERS_ERRORS, as_failure, blocking, import_function, name_of
from gist_data.evaluation.settings import Settings


class Parsed(NamedTuple):
    result: Any  # as a function's; None where the parser raised
    in_words: str  # the reply, with what the parser made of it, to show where that cannot be read


@dataclass(frozen=True)
class Parser:
    """A reply that makes it raise is unparsable and scores 0, as it would be lost in production."""

    name: str
    function: Callable[[str], Any]

    @classmethod
    def of(cls, settings: Settings) -> Self | None:
        given = settings.parser
        if given is None:
            return None
        function = import_function(given, "--parser") if isinstance(given, str) else given
        return cls(given if isinstance(given, str) else name_of(given), blocking(function, settings.timeout))

    def parse(self, reply: str) -> Parsed:
        try:
            result = self.function(reply)
            if isinstance(result, Iterator):
                result = list(result)
        except USERS_ERRORS as error:
            return Parsed(None, f"[the parser raised {as_failure(error)}] {reply}")
        return Parsed(result, f"[the parser gave a {type(result).__name__}] {reply}")
