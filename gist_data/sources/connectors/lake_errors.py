"""Says why a lake table cannot be read. Its libraries raise many unrelated types, so this goes by their text."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from gist_data.errors import GistError

# The first that matches wins.
_CAUSES = {
    r"access.?denied|forbidden|unauthori[sz]ed|permission|credential|\b40[13]\b|invalid.?access|expired.?token": (
        "Access was refused. Check your credentials, and that they may read the table's data and its metadata."
    ),
    r"timed? ?out|connection|could not (connect|resolve)|error sending request|dns error": (
        "Its store does not answer. Check the network, the endpoint and the region."
    ),
    r"not (yet )?(supported|implemented)|unsupported|does not (yet )?support|NotImplemented": (
        "It uses a feature that its reader lacks. Upgrade {reader}, or export the table as Parquet."
    ),
    r"version \d+ is missing|snapshot not found|invalid table version": (
        "That version is no longer in its history, or its history has a gap. Restore it, or build a new version."
    ),
    r"no table (version|metadata)|no files in log": (
        "Its log is empty, or lacks its first commits. Copy the table again, with all of its log."
    ),
    r"not found|no such (file|key)|does not exist|FileNotFound": (
        "A file that it lists is gone: it was vacuumed or moved, or the commit failed. Restore the file or repair the "
        "table. An Iceberg table names its files by their full paths, so it cannot be read from a copy."
    ),
    r"json|parquet|avro|\beof|magic|out of range|corrupt|truncat|decompress": (
        "One of its files is cut off or damaged. Restore it, or copy the table again."
    ),
}
_LAST_RESORT = "Check that {reader} can read it, or export it as Parquet."
_LONGEST_QUOTE = 400


@contextmanager
def explained(problem: str, snapshot: str | None, *, reader: str) -> Iterator[None]:
    """Turns a reader's error into one that gives the likely cause and its fix."""
    try:
        yield
    except Exception as error:
        number = getattr(error, "errno", None)
        is_about_our_copy = isinstance(error, MemoryError) or number in (errno.ENOSPC, errno.EDQUOT)
        if is_about_our_copy:
            raise
        text = " ".join(re.split(r"\n\s*0: |For further information", str(error))[0].split())  # without a backtrace
        words = re.sub(r"\S*/\S*", "", f"{type(error).__name__} {text}")  # a path may hold any word
        fix = next((fix for pattern, fix in _CAUSES.items() if re.search(pattern, words, re.I)), _LAST_RESORT)
        at = f" at {snapshot}" if snapshot else ""
        raise GistError(
            f"{problem} that cannot be read{at}. {fix.format(reader=reader)} {reader} says: {text[:_LONGEST_QUOTE]}"
        ) from None
