"""Finds the files that a path names: one file, a folder, a glob or a prefix in an object store."""

import hashlib
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import fsspec

from gist_data.errors import GistError
from gist_data.storage.files import digest

_COMPRESSED = {".gz", ".bz2", ".xz"}
_FORMATS = {
    "parquet": {".parquet", ".pq", ".parq"},
    "json": {".json", ".jsonl", ".ndjson"},
    "duckdb": {".duckdb", ".ddb", ".db"},
}
_SPREADSHEETS = {".xlsx", ".xls", ".ods", ".numbers"}
_NOT_DATA = {".md", ".crc", ".toml"}


@dataclass(frozen=True)
class File:
    url: str
    size: int
    stamp: str  # changes when the file does

    @property
    def name(self) -> str:
        return PurePosixPath(self.url).name

    @property
    def is_compressed(self) -> bool:
        return PurePosixPath(self.url).suffix.lower() in _COMPRESSED

    @property
    def format(self) -> str:
        path = PurePosixPath(self.url.lower())
        suffix = path.with_suffix("").suffix if self.is_compressed else path.suffix
        if suffix in _SPREADSHEETS:
            raise GistError(f"{self.name} is a spreadsheet. Save it as CSV.")
        return next((name for name, suffixes in _FORMATS.items() if suffix in suffixes), "csv")

    def open(self, mode: str = "rb", **options: Any) -> Any:
        """Not `fsspec.open`, which would take brackets in the name for a pattern."""
        filesystem, path = fsspec.url_to_fs(self.url)
        return filesystem.open(path, mode, **options)

    def sha256(self) -> str:
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def locate(location: str, setting: str) -> list[File]:
    try:
        filesystem, path = fsspec.url_to_fs(location)
        filesystem.invalidate_cache()
        if filesystem.isfile(path):
            found = {path: filesystem.info(path)}
        else:
            found = {}
            for match in [path] if filesystem.isdir(path) else filesystem.glob(path):
                within = filesystem.find(match, detail=True)
                found |= {name: info for name, info in within.items() if _is_data(name, match)}
    except ImportError as error:
        raise GistError(f"{setting} needs a package that is not installed: {error}") from None
    except Exception as error:  # every object store has its own types
        raise GistError(f"{setting} cannot be listed ({error}). Check the path and your credentials.") from None
    if not found:
        raise GistError(f"No file is at {location}. Check {setting}; a relative path starts beside the config.")
    return [
        File(filesystem.unstrip_protocol(name) if "://" in location else name, info["size"], _stamp(info))
        for name, info in sorted(found.items())
    ]


def _is_data(name: str, root: str) -> bool:
    """Leaves out what writers put beside data: _SUCCESS, .crc files, notes."""
    path = PurePosixPath(name)
    parts = path.relative_to(root).parts or (path.name,)
    is_note = path.suffix.lower() in _NOT_DATA or path.stem.lower() in ("readme", "license")
    return not is_note and not any(part.startswith((".", "_")) and "=" not in part for part in parts)


def _stamp(info: dict[str, Any]) -> str:
    return digest([info.get(field) for field in ("size", "mtime", "created", "ino", "ETag", "etag", "LastModified")])
