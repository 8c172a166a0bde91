"""Keeps a function's answers as they come, so that an unfinished run resumes. Only this module knows their format.

A run's record says which code gave its answers. Once that code is edited, or the run has finished, the next run starts
a new attempt, and the earlier answers no longer count.
"""

import json
import os
import site
import sys
import sysconfig
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple

from pydantic import TypeAdapter, ValidationError

from gist_data.errors import GistError
from gist_data.evaluation.profilers.asking import AnswerT, Asking, Question
from gist_data.evaluation.profilers.fingerprint import code_digest, fingerprint_of
from gist_data.llm.reply_store import RunScope
from gist_data.storage.cache import Cache
from gist_data.storage.files import PACKAGE, digest, file_digest

ANSWERS_FORMAT = 1


class Timed(NamedTuple, Generic[AnswerT]):
    answer: AnswerT
    seconds: float


class AnswerStore(Generic[AnswerT]):
    def __init__(
        self, cache: Cache, scope: RunScope, name: str, function: Callable[..., Any], asking: Asking[AnswerT]
    ) -> None:
        self._cache = cache
        self._adapter: TypeAdapter[AnswerT] = TypeAdapter(asking.answer_type())
        self._key = digest("function", scope.name, name, type(asking).__name__)
        code = digest(code_digest(function), fingerprint_of(function).with_data)
        earlier = read_entry(cache, self._key)
        if earlier and (scope.reuses_finished or not earlier["is_finished"]) and _has_same_code(earlier, code):
            self._record = earlier
        else:
            self._record = {"attempt": uuid.uuid4().hex, "code": code, "sources": {}, "is_finished": False}

    def find(self, key: str) -> Timed[AnswerT] | None:
        entry = read_entry(self._cache, key)
        if entry is None or entry["attempt"] != self._record["attempt"]:
            return None
        try:
            return Timed(self._adapter.validate_python(entry["answer"]), entry["seconds"])
        except ValidationError:  # it is asked for again
            return None

    def add(self, key: str, timed: Timed[AnswerT]) -> None:
        answer = self._adapter.dump_python(timed.answer, warnings=False)
        self._write(key, {"attempt": self._record["attempt"], "answer": answer, "seconds": timed.seconds})

    def key_of(self, question: Question) -> str:
        return digest(self._key, question.repeat, question.shown.id, question.shown.events())

    def note_sources(self) -> None:
        """Records the user's modules that are loaded by now. A function may import more when it is first called."""
        self._record["sources"] = _users_modules() | self._record["sources"]
        self._write(self._key, self._record)

    def finish(self) -> None:
        self._write(self._key, self._record | {"is_finished": True})

    def _write(self, key: str, fields: dict[str, Any]) -> None:
        self._cache.put({key: json.dumps({"format_version": ANSWERS_FORMAT} | fields, default=list).encode()})


def read_entry(cache: Cache, key: str) -> dict[str, Any] | None:
    """Returns a run's record or one answer."""
    if not (stored := cache.get([key])):
        return None
    entry = json.loads(stored[key])
    if entry.pop("format_version") > ANSWERS_FORMAT:
        raise GistError("A function's answers were stored by a newer gist-data. Upgrade gist-data.")
    return entry


def _has_same_code(record: dict[str, Any], code: str) -> bool:
    sources = ((Path(path), known) for path, known in record["sources"].items())
    return record["code"] == code and all(path.is_file() and file_digest(path) == known for path, known in sources)


def _users_modules() -> dict[str, str]:
    """Returns the digest of each loaded module that is not Python's, a library's or ours, by relative path."""
    others = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), f"{PACKAGE}/")
    paths = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    users = (Path(path) for path in paths if isinstance(path, str) and not path.startswith(others))
    return {os.path.relpath(path): file_digest(path) for path in users if path.is_file()}
