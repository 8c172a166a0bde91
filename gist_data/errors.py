"""The errors that a user can act on. Each message gives the cause and the fix, and holds no log row or user id."""

import errno
import re
import sqlite3
from collections.abc import Iterable
from difflib import get_close_matches

DISK_FULL = "The disk is full. Free some space and run the command again; finished work is kept."
_NO_SPACE = r"No space left on device|disk is full|Disk quota exceeded"
_NO_MEMORY = r"(?i)can(not|'t) allocate|bad_alloc|out of memory|can't start new thread|failed to map segment"


class GistError(Exception):
    """Bad usage, config or input."""

    exit_status = 2


class CheckFailedError(GistError):
    """A check or a gate failed."""

    exit_status = 1


class RequestFailedError(GistError):
    """One request got no usable reply. The rest of a run goes on, and the next run asks again."""

    exit_status = 1


class RefusedError(RequestFailedError):
    """A filter stopped the prompt or the reply, or the model declined to answer."""


def explain(error: BaseException) -> str | None:
    """Returns the cause and the fix, or None for a bug of ours.

    Libraries wrap the machine's errors, so their causes count.
    """
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for link in chain:
        if message := _known(link):
            return message
    for link in reversed(chain):
        if isinstance(link, OSError):
            return str(link)
    return None


def _known(error: BaseException) -> str | None:
    if isinstance(error, GistError):
        return str(error)
    if isinstance(error, MemoryError) or re.search(_NO_MEMORY, str(error)):
        return "The machine ran out of memory. Free some, or lower engine.memory; finished work is kept."
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or re.search(_NO_SPACE, str(error)):
        return DISK_FULL
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    if isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.ProgrammingError):
        return (
            f"A store of runs or replies cannot be used ({error}). Check that the disk has room. If it has, move "
            ".gist/dagster away, or else the replies*.db in .gist or the results folder: each is made again."
        )
    return None


def suggest(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest known word, or lists them when none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {'; '.join(list(by_folded.values())[:40])}."
