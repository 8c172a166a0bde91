"""A store of values under content digests, which survives a kill and is shared between threads and processes."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from gist_data.errors import GistError

CACHE_FORMAT = 1
_KEYS_PER_QUERY = 900  # older versions of SQLite allow 999 parameters


def user_cache() -> Path:
    folder = Path(os.environ.get("GIST_DATA_CACHE") or user_cache_path("gist-data"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


class Cache:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._lock = path, threading.Lock()
        self._database = sqlite3.connect(path, timeout=120, check_same_thread=False)
        # SQLite does not wait for another process while it switches a new file to WAL.
        with FileLock(path.with_suffix(".lock")):
            with self._access():
                version = self._database.execute("pragma user_version").fetchone()[0]
            if version > CACHE_FORMAT:
                raise GistError(f"{path} was written by a newer gist-data. Upgrade gist-data.")
            if version == 0:
                self._database.executescript(
                    "pragma journal_mode = wal;"
                    "create table if not exists entries (key text primary key, value blob not null);"
                    f"pragma user_version = {CACHE_FORMAT};"
                )
        self._database.execute("pragma synchronous = normal")

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Returns the values of those keys that are stored."""
        stored: dict[str, bytes] = {}
        with self._access():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                batch = keys[start : start + _KEYS_PER_QUERY]
                placeholders = ",".join("?" * len(batch))
                query = f"select key, value from entries where key in ({placeholders})"
                stored.update(self._database.execute(query, batch))
        return stored

    def remove(self, key: str) -> None:
        with self._access(), self._database:
            self._database.execute("delete from entries where key = ?", (key,))

    def put(self, entries: Mapping[str, bytes]) -> None:
        with self._access(), self._database:
            self._database.executemany("insert or replace into entries values (?, ?)", entries.items())

    @contextmanager
    def _access(self) -> Iterator[None]:
        """One thread at a time. Damage may show in any statement, and not only in the first."""
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            raise GistError(f"{self._path} is damaged. Move it away, and its contents will be made again.") from None


class OverlayCache(Cache):
    """Reads another cache too, and never writes to it."""

    def __init__(self, path: Path, other: Cache) -> None:
        super().__init__(path)
        self._other = other

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = super().get(keys)
        return found | self._other.get([key for key in keys if key not in found])
