"""Digests, atomic writes, versioned JSON and the files that ship with the package."""

import csv
import hashlib
import io
import json
import os
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gist_data.errors import GistError

PACKAGE = Path(__file__).parents[1]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def bundled(folder: str) -> Path:
    """Finds `sql` or `expectations`, which lie beside the package in a checkout and inside it in a wheel."""
    in_wheel = PACKAGE / "_bundled" / folder
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / folder


def digest(*parts: Any) -> str:
    """Returns the SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_seed(*parts: Any) -> int:
    """Returns a seed that is the same in every process, for draws that need no secret."""
    return int(digest(*parts)[:16], 16)


def read_text(path: Path) -> str:
    """Reads a file that a user wrote, which may start with a byte order mark or have a wrong encoding."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise GistError(f"{path} is not UTF-8. Save it as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    """Writes atomically: readers see the old file or the whole new one, even after a crash."""
    if path.is_dir():
        raise GistError(f"{path} is a folder. Name a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, document: Any, *, indent: int | None = 2) -> None:
    write_text(path, json.dumps(document, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise GistError(f"{path} is not valid JSON ({error}). Restore the file or write it again.") from None


def read_versioned(path: Path, *, newest: int) -> dict[str, Any]:
    """Reads a JSON document of ours, and refuses it if a later gist-data wrote it."""
    document = read_json(path)
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise GistError(f"{path} has no format_version, so gist-data did not write it. Check the path.")
    if version > newest:
        raise GistError(f"{path} has format version {version}; this gist-data reads up to {newest}. Upgrade gist-data.")
    return document


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Returns CSV in which a spreadsheet finds no formula: text that could start one gets a leading apostrophe."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{cell}" if _could_be_a_formula(cell) else cell for cell in row)
    return buffer.getvalue()


def csv_cell(text: str) -> str:
    """Returns the text that `csv_text` was given for this cell."""
    if text.startswith("'") and _could_be_a_formula(text[1:]):
        return text[1:]
    return text


def _could_be_a_formula(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
