"""Finds the files that a path names: one file, a folder, a glob or a prefix in an object store."""

import bz2
import gzip
import hashlib
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import fsspec
import pyarrow as pa

from gist_data.credentials import public_url
from gist_data.errors import GistError
from gist_data.storage.files import digest

_UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    rb"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
}
_OPENINGS = {
    "parquet": rb"PAR1",
    "duckdb": rb".{8}DUCK",
    "sqlite": rb"SQLite format 3\0",
    "zip": rb"PK\x03\x04",
    "tar": rb".{257}ustar",
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
    "ORC": rb"ORC[^\w ,;]",
    "7-Zip": rb"7z\xbc\xaf",
    "Avro": rb"Obj\x01",
    "Arrow": rb"ARROW1\0",
}
_BESIDE_DATA = r"(readme|license)(\.\w+)?|.*\.(md|toml|crc|metadata)"
_MARKERS = r"_(SUCCESS|metadata|common_metadata|committed_.*|started_.*)|.*\.crc|\.(DS_Store|_.*|git\w+)"
_NAMES_SHOWN = 5
_HEAD_BYTES = 512


@dataclass(frozen=True)
class File:
    url: str
    size: int
    stamp: str = ""  # changes when the file does
    is_query_result: bool = False  # a database has run the source's query already

    @property
    def name(self) -> str:
        return PurePosixPath(self.url).name

    @cached_property
    def format(self) -> str:
        """Detects the format from the first bytes, since warehouses give their exports any ending or none."""
        if re.search(r"\.(xlsx?|ods|numbers)$", self.name, re.I):
            raise GistError(f"{self.name} is a spreadsheet. Save it as CSV.")
        if self.name.lower().endswith(".parquet"):
            return "parquet"
        with self.unpacked() as file:
            head = file.read(_HEAD_BYTES)
        by_ending = "json" if re.search(r"\.(nd)?jsonl?(\.\w+)?$", self.name, re.I) else "csv"
        found = next((name for name, opening in _OPENINGS.items() if re.match(opening, head, re.S)), by_ending)
        is_readable = found.islower()  # _OPENINGS capitalises the formats that are refused
        if not is_readable or self.name.endswith((".snappy", ".br", ".deflate")):
            kind = self.name.rpartition(".")[2] if is_readable else found
            raise GistError(f"{self.name} is {kind}, which gist-data does not read. Export Parquet, CSV or JSON Lines.")
        return found

    def open(self, mode: str = "rb", **options: Any) -> Any:
        """Opens the file. `fsspec.open` would take brackets in its name for a pattern."""
        filesystem, path = fsspec.url_to_fs(self.url)
        return filesystem.open(path, mode, **options)

    @contextmanager
    def unpacked(self) -> Iterator[Any]:
        """Opens the file's bytes, and decompresses them if need be."""
        with self.open() as file:
            head = file.read(10)
            file.seek(0)
            unpack = next((unpacker for opening, unpacker in _UNPACKERS.items() if re.match(opening, head)), None)
            try:
                yield unpack(file) if unpack else file
            except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError) as error:
                if getattr(error, "errno", None):
                    raise
                raise GistError(f"{self.name} is cut off or damaged, and cannot be unpacked. Copy it again.") from None

    def sha256(self) -> str:
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def has_changed(self) -> bool:
        filesystem, path = fsspec.url_to_fs(self.url)
        filesystem.invalidate_cache()
        return not filesystem.exists(path) or _stamp(filesystem.info(path)) != self.stamp


def locate(location: str, setting: str, notes: list[str] | None = None) -> list[File]:
    """Lists the files at a location. `notes` gets a message about those in a folder that are passed over."""
    with listing(location, setting):
        found, passed_over = _list_files(location)
    if not found:
        raise GistError(
            f"No file is at {public_url(location)}. Check {setting}; a relative path starts beside the config."
        )
    if notes is not None:
        notes += note_on_passed_over(passed_over, setting)
    return [File(url_of(name, beside=location), info["size"], _stamp(info)) for name, info in sorted(found.items())]


def _list_files(location: str) -> tuple[dict[str, Any], list[str]]:
    """Returns the store's details of each data file, by its path, and the names of the files that hold no data."""
    filesystem, path = fsspec.url_to_fs(location)
    filesystem.invalidate_cache()
    if filesystem.isfile(path) and (filesystem.size(path) or not _holds_files(filesystem, path)):
        return {path: filesystem.info(path)}, []

    if filesystem.isdir(path) or filesystem.isfile(path):  # an empty object may stand for a folder
        top, matches = path, [path]
    else:
        top = re.sub(r"[^/]*[*?[].*", "", path)  # the folders before the glob's first wildcard
        matches = filesystem.glob(path)
    found, passed_over = {}, []
    for match in matches:
        for name, info in _without_folder_markers(filesystem.find(match, detail=True)).items():
            inner = name.removeprefix(top).lstrip("/") or PurePosixPath(name).name
            if is_data(inner):
                found[name] = filesystem.info(name) if info.get("islink") else info
            elif info["size"]:
                passed_over.append(inner)
    return found, passed_over


@contextmanager
def listing(location: str, setting: str) -> Iterator[None]:
    """Turns a store's complaints into ours."""
    try:
        yield
    except ImportError as error:
        raise GistError(f"{setting} needs a package that is not installed: {error}") from None
    except Exception as error:  # every object store has its own types
        cause = str(error).replace(location, public_url(location))
        raise GistError(f"{setting} cannot be listed ({cause}). Check the path and your credentials.") from None


def url_of(path: str, *, beside: str) -> str:
    """Makes a URL of a path that was listed in the same store as `beside`.

    Azure's paths leave out the account, so it is put back.
    """
    if azure := re.match(r"(?:abfss?|az)://(?:([^/@]+)@[^/]+|[^/]+\.windows\.net)", beside):
        return f"{azure[0]}/{path.lstrip('/').removeprefix(f'{azure[1]}/')}"
    return fsspec.url_to_fs(beside)[0].unstrip_protocol(path) if "://" in beside else path


def _holds_files(filesystem: Any, path: str) -> bool:
    return any(name.startswith(f"{path.rstrip('/')}/") for name in filesystem.find(path))


def _without_folder_markers(listed: dict[str, Any]) -> dict[str, Any]:
    """Drops the empty objects that consoles and Hadoop write to stand for folders in an object store."""
    folders = {name.rpartition("/")[0] for name in listed}
    return {
        name: info
        for name, info in listed.items()
        if info["size"] or not (name.endswith(("/", "_$folder$")) or name in folders or info["type"] == "directory")
    }


def is_data(inner_path: str) -> bool:
    """Whether a path holds data, and not notes or the markers that writers such as Spark put beside it."""
    parts = PurePosixPath(inner_path).parts
    is_hidden = any(part.startswith((".", "_")) and "=" not in part for part in parts)
    return not is_hidden and not re.fullmatch(_BESIDE_DATA, parts[-1], re.I)


def note_on_passed_over(paths: Sequence[str], within: str) -> list[str]:
    for path in paths:
        if lake := re.match(r"(.+)/(_delta_log|\.hoodie)/", path):
            raise GistError(
                f"In {within}, {lake[1]} is a lake table, whose files also hold deleted rows. "
                "Name its folder, unpacked."
            )
    others = [path for path in paths if not re.fullmatch(_MARKERS, PurePosixPath(path).name)]
    if not others:
        return []
    return [f"In {within}, these are taken for notes or drafts by their names, and are not read: {named(others)}."]


def named(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _stamp(info: dict[str, Any]) -> str:
    """Makes a stamp that changes when the file does.

    A store's tag is preferred, since its times differ between a listing and a request for one object.
    """
    if tag := info.get("ETag") or info.get("etag"):
        return digest(info["size"], str(tag).strip('"'))
    return digest([info.get(field) for field in ("size", "mtime", "created", "ino")])
