"""Keeps each reply as it arrives, and decides which stored ones may stand in for a request."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from gist_data.errors import GistError
from gist_data.llm.reply import REPLY_FORMAT, Reply
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest


@dataclass(frozen=True)
class RunScope:
    """An evaluation's run. It tests the model of today, so it takes up only what an unfinished run of its name left."""

    name: str | None = None
    reuses_finished: bool = False


class _RunsReply(Reply):
    is_finished: bool = False  # a finished run has used it


class ReplyStore:
    """The latest reply stands under its request's key. With no scope, as in a build, that one is always used.

    A run also keeps a copy under its name, which another run with the same request does not replace.
    """

    def __init__(self, cache: Cache, scope: RunScope | None = None) -> None:
        self._cache = cache
        self._scope = scope
        self._used: dict[str, Reply] = {}  # by the run's key
        self._added: set[str] = set()

    def find(self, keys: Sequence[str]) -> Reply | None:
        """`keys` are a request's key, and then those that older versions gave it."""
        if self._scope:
            for stored in self._cache.get([self._runs_key(keys[0])]).values():
                reply = _read(stored)
                if self._scope.reuses_finished or not reply.is_finished:
                    return reply
            if not self._scope.reuses_finished:
                return None
        found = self._cache.get(keys)
        return next((_read(found[key]) for key in keys if key in found), None)

    def add(self, key: str, reply: Reply) -> None:
        keys = [key, self._runs_key(key)] if self._scope else [key]
        self._cache.put(dict.fromkeys(keys, reply.model_dump_json().encode()))
        self._added.add(keys[-1])

    def remove(self, key: str) -> None:
        self._cache.remove(key)

    def note_use(self, key: str, reply: Reply) -> None:
        if self._scope:
            self._used[self._runs_key(key)] = reply

    def finish(self) -> None:
        """From now on, a run asks afresh for each reply that this one used."""
        self._retire(self._used)

    def retire_outdated(self) -> tuple[set[str], set[str]] | None:
        """Where the run was resumed on another model, retires the earlier replies and gives the old and new names."""
        earlier = {key: reply for key, reply in self._used.items() if key not in self._added}
        old = {reply.model for reply in earlier.values() if reply.model}
        new = {reply.model for key, reply in self._used.items() if reply.model and key in self._added}
        if not (self._scope and old and new) or self._scope.reuses_finished or old & new:
            return None
        self._retire(earlier)
        return old, new

    def _retire(self, replies: dict[str, Reply]) -> None:
        finished = {key: _RunsReply(**vars(reply) | {"is_finished": True}) for key, reply in replies.items()}
        self._cache.put({key: reply.model_dump_json().encode() for key, reply in finished.items()})

    def _runs_key(self, key: str) -> str:
        return digest("run", self._scope and self._scope.name, key)


def _read(stored: bytes) -> _RunsReply:
    fields = json.loads(stored)
    if fields.pop("format_version", 1) > REPLY_FORMAT:
        raise GistError("A stored reply was written by a newer gist-data. Upgrade gist-data.")
    return _RunsReply.model_validate(fields)
