"""What the leaderboard has worked out from a folder's runs, kept in scorecards/ so that it is worked out only once.

An entry's key is a digest of all that it was made from, our code included, so a stale entry is never found. A missing
or damaged one is made again, and the folder is safe to delete. An entry is one line of JSON, and then its content.
"""

import hashlib
import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from gist_data.storage.files import PACKAGE, digest, file_digest, write_bytes

DERIVED_FORMAT = 1
FOLDER = "scorecards"
_KEY_LENGTH = 32
_ENTRY_OR_DRAFT = re.compile(rf"\.?[0-9a-f]{{{_KEY_LENGTH}}}\.bin(\.\w+\.tmp)?")
# It is taken on import, since a process goes on running the code that it has loaded after an upgrade.
_CODE = digest(
    sorted(map(file_digest, PACKAGE.rglob("[!.]*.py"))),
    [sys.version, np.__version__, scipy.__version__, pa.__version__],
)


def key_of(*sources: Any) -> str:
    return digest(DERIVED_FORMAT, _CODE, *sources)[:_KEY_LENGTH]


class Derived:
    """Anyone may read the entries. Only whoever holds the results folder's lock may write them."""

    def __init__(self, results: Path, *, may_write: bool = False) -> None:
        self._folder = results / FOLDER
        self._may_write = may_write
        self._used: set[Path] = set()

    def get(self, key: str) -> bytes | None:
        try:
            header, _, content = self._path(key).read_bytes().partition(b"\n")
        except OSError:
            return None
        if header != _header(key, content):
            return None
        self._used.add(self._path(key))
        return content

    def put(self, key: str, content: bytes, *, is_of_real_users: bool) -> None:
        """Nothing about real users is kept, so that there is no further copy to find when one of them opts out."""
        if self._may_write and not is_of_real_users:
            write_bytes(self._path(key), _header(key, content) + b"\n" + content)
            self._used.add(self._path(key))

    def remove_unused(self) -> None:
        """Removes the entries that were neither read nor written through this object, and what a crash left."""
        for path in set(self._folder.glob("*")) - self._used:
            if _ENTRY_OR_DRAFT.fullmatch(path.name):
                path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.bin"


def _header(key: str, content: bytes) -> bytes:
    checksum = hashlib.sha256(content).hexdigest()
    return json.dumps({"format_version": DERIVED_FORMAT, "key": key, "sha256": checksum}).encode()
