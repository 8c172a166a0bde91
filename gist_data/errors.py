"""The errors that a user can act on. Each message gives the cause and the fix, and holds no log row or user id."""

import errno
import sqlite3
from collections.abc import Iterable
from difflib import get_close_matches

DISK_FULL = "The disk is full. Free some space and run the command again; finished work is kept."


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


EXPLAINED_ERRORS = (GistError, OSError, MemoryError, sqlite3.OperationalError)


def explain(error: BaseException) -> str:
    """The cause and the fix of one of EXPLAINED_ERRORS."""
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Free some, or lower engine.memory; finished work is kept."
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "disk is full" in str(error):
        return DISK_FULL
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    return str(error)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them when none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {'; '.join(list(by_folded.values())[:40])}."
