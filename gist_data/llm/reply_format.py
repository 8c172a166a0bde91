"""How a reply is stored: its key and its JSON. This module alone knows the older format.

Format 1 had no version, model, time or reasoning, for which the defaults of `Reply` stand in. The command line of its
day also spelt a temperature of 0 as 0.0 in the key. A key is a digest and cannot be rewritten, so both are looked up.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from gist_data.errors import GistError
from gist_data.llm.reply import Reply, holds_an_answer
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest

REPLY_FORMAT = 2


@dataclass(frozen=True)
class RequestIdentity:
    """All that decides a reply."""

    url: str
    model: str
    options: dict[str, Any]
    schema: dict[str, Any] | None
    content: Any
    repeat: int = 0  # a request that is made again on purpose has a reply of its own

    @cached_property
    def key(self) -> str:
        first = digest(self.url, self.model, self.options, self.schema, self.content)
        return digest(first, self.repeat) if self.repeat else first

    def key_in_run(self, run_name: str | None) -> str:
        return digest("run", run_name, self.key)


class StoredReply(Reply):
    is_finished: bool = False  # a finished run has used it


def encode(reply: Reply, *, is_finished: bool = False) -> bytes:
    fields = {"format_version": REPLY_FORMAT, **reply.model_dump(exclude={"is_finished"})}
    if is_finished:
        fields["is_finished"] = True
    return to_json(fields)


def load_latest(cache: Cache, request: RequestIdentity) -> StoredReply | None:
    """Returns the latest reply to the request, whichever run it came from."""
    keys = [request.key]
    if not (request.options["temperature"] or request.repeat):
        options = request.options | {"temperature": 0.0}
        keys.append(digest(request.url, request.model, options, request.schema, request.content))
    found = cache.get(keys)
    for key in keys:
        if key in found:
            return _decode(found[key], request)
    return None


def load_of_run(cache: Cache, request: RequestIdentity, run_name: str | None) -> StoredReply | None:
    """Returns the copy that a run of this name keeps."""
    key = request.key_in_run(run_name)
    found = cache.get([key])
    return _decode(found[key], request) if found else None


def _decode(stored: bytes, request: RequestIdentity) -> StoredReply | None:
    """Earlier versions also stored replies that held no answer. Those count as missing, and are asked for again."""
    fields = json.loads(stored)
    if fields.pop("format_version", 1) > REPLY_FORMAT:
        raise GistError("A stored reply was written by a newer gist-data. Upgrade gist-data.")
    reply = StoredReply.model_validate(fields)
    if holds_an_answer(reply.text, is_cut_off=reply.is_cut_off, is_json=bool(request.schema)):
        return reply
    return None
