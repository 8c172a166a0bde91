"""A user's own function as the judge of the `judged` protocol."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.judges.base import Acceptance, Topics
from gist_data.evaluation.judges.prose import split_at_punctuation
from gist_data.evaluation.profilers.fingerprint import fingerprint_of
from gist_data.evaluation.profilers.users_code import as_failure, name_of
from gist_data.llm.chat import Chat
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest

VERDICT_FORMAT = 1
_WRONG_FORM = "the judge must return, for each name, a list of positions in `texts`, counted from 0"


class FunctionJudge:
    """Calls `function(names, texts)`, and stores its verdicts. An exception in it leaves one history unscored."""

    concurrency = 1
    chat: Chat | None = None

    def __init__(self, function: Callable[..., Any], store: Cache) -> None:
        if inspect.iscoroutinefunction(function):
            raise GistError("The judge may not be async. Wrap it in a function that calls asyncio.run.")
        self._function = function
        self._store = store
        self._fingerprint = fingerprint_of(function)
        self.label = f"{name_of(function)} ({self._fingerprint.of_code[:6]})"

    def accept(self, names: Sequence[str], texts: Sequence[str]) -> list[Acceptance]:
        key = verdict_key(self._fingerprint.with_data, names, texts)
        if stored := self._store.get([key]):
            accepted = read_verdict(stored[key])
        else:
            accepted = self._call(names, texts)
            self._store.put({key: json.dumps({"format_version": VERDICT_FORMAT, "accepted": accepted}).encode()})
        return [Acceptance(frozenset(positions)) for positions in accepted]

    def split(self, prose: str) -> Topics | None:
        """The function takes only names, so a rule splits prose for it."""
        return split_at_punctuation(prose)

    def _call(self, names: Sequence[str], texts: Sequence[str]) -> list[list[int]]:
        try:
            result = self._function(list(names), list(texts))
            if isinstance(result, Mapping):
                result = [result.get(name) for name in names]
            accepted = [list(entry) for entry in result if _is_collection(entry)] if _is_collection(result) else []
        except Exception as error:
            raise RequestFailedError(f"the judge raised {as_failure(error)}") from None
        positions = [position for entry in accepted for position in entry]
        if len(accepted) != len(names) or not all(_is_position(position, len(texts)) for position in positions):
            raise RequestFailedError(_WRONG_FORM)
        return [sorted(set(map(int, entry))) for entry in accepted]


def verdict_key(judge: str, names: Sequence[str], texts: Sequence[str]) -> str:
    return digest("verdict", judge, list(names), list(texts))


def read_verdict(stored: bytes) -> list[list[int]]:
    document = json.loads(stored)
    if document["format_version"] > VERDICT_FORMAT:
        raise GistError("The judge's verdicts were stored by a newer gist-data. Upgrade gist-data.")
    return document["accepted"]


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _is_position(value: Any, count: int) -> bool:
    """True and False are no positions, or a mask would be read as the first two texts."""
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < count
