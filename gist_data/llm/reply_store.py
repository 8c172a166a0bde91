"""Keeps each reply as it arrives, and decides which stored ones may stand in for a request."""

from dataclasses import dataclass

from gist_data.llm.reply import Reply
from gist_data.llm.reply_format import RequestIdentity, encode, load_latest, load_of_run
from gist_data.storage.cache import Cache


@dataclass(frozen=True)
class RunScope:
    """An evaluation's run. It tests the model of today, so it takes up only what an unfinished run of its name left."""

    name: str | None = None
    reuses_finished: bool = False


class ReplyStore:
    """The latest reply stands under its request's key. With no scope, as in a build, that one is always used.

    A run also keeps a copy under its name, which another run with the same request does not replace.
    """

    def __init__(self, cache: Cache, scope: RunScope | None = None) -> None:
        self._cache = cache
        self._scope = scope
        self._used: dict[str, Reply] = {}  # by the run's key
        self._added: set[str] = set()

    def find(self, request: RequestIdentity) -> Reply | None:
        scope = self._scope
        if scope is None:
            return load_latest(self._cache, request)
        reply = load_of_run(self._cache, request, scope.name)
        if scope.reuses_finished:
            return reply or load_latest(self._cache, request)
        if reply and not reply.is_finished:
            return reply
        return None

    def add(self, request: RequestIdentity, reply: Reply) -> None:
        keys = [request.key]
        if self._scope:
            keys.append(request.key_in_run(self._scope.name))
        self._cache.put(dict.fromkeys(keys, encode(reply)))
        self._added.add(keys[-1])

    def remove(self, request: RequestIdentity) -> None:
        self._cache.remove(request.key)

    def note_use(self, request: RequestIdentity, reply: Reply) -> None:
        if self._scope:
            self._used[request.key_in_run(self._scope.name)] = reply

    def finish(self) -> None:
        """From now on, a run asks afresh for each reply that this one used."""
        self._retire(self._used)

    def retire_outdated(self) -> tuple[set[str], set[str]] | None:
        """Where the run was resumed on another model, retires the earlier replies and gives the old and new names."""
        if self._scope is None or self._scope.reuses_finished:
            return None
        earlier = {key: reply for key, reply in self._used.items() if key not in self._added}
        old = {reply.model for reply in earlier.values() if reply.model}
        new = {reply.model for key, reply in self._used.items() if reply.model and key in self._added}
        if not old or not new or old & new:
            return None
        self._retire(earlier)
        return old, new

    def _retire(self, replies: dict[str, Reply]) -> None:
        self._cache.put({key: encode(reply, is_finished=True) for key, reply in replies.items()})
