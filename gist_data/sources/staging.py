"""Unpacks archives, and copies text to plain UTF-8 with one kind of line end, which is all that DuckDB reads reliably.

The copy is also what notices a cut-off gzip or a wrong encoding.
"""

import ast
import codecs
import io
import itertools
import json
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from gist_data.config import Source
from gist_data.errors import GistError
from gist_data.sources.locate import File, is_data, note_on_passed_over

MAX_LINE_BYTES = 2_000_000
CONFIGURED_SECTIONS = ("events", "items", "users")  # other tables have no settings for how they are written
_BLOCK_CHARACTERS = 1 << 22


def members(file: File, folder: Path, notes: list[str]) -> list[File]:
    """Unpacks an archive's files into the folder. Any other file is returned as it is."""
    if file.format not in ("zip", "tar"):
        return [file]
    found, passed_over = [], []
    with file.unpacked() as stream:
        for number, (name, content) in enumerate(_entries(file, stream)):
            if not is_data(name):
                passed_over.append(f"{file.name}/{name}" if "_delta_log/" in name else name)
                continue
            copy = _place(folder / str(number), f"{file.url}/{name}")
            with copy.open("wb") as output:
                shutil.copyfileobj(content, output)
            found.append(File(str(copy), copy.stat().st_size))
    for member in found:
        if member.format in ("zip", "tar"):
            raise GistError(f"{file.name} holds another archive, {member.name}. Unpack them first.")
    notes += note_on_passed_over(passed_over, file.name)
    return found


def stage(file: File, source: Source, folder: Path, section: str) -> Path:
    copy = _place(folder, file.url)
    with copy.open("w", encoding="utf-8", newline="") as output:
        blocks = _blocks(file, source, section)
        output.writelines(_as_json_lines(blocks, file) if source.format == "python" else blocks)
    return copy


def _place(folder: Path, url: str) -> Path:
    """Makes the path for a copy, which keeps only the file's name and its Hive partitions."""
    path = PurePosixPath(url)
    folder = folder.joinpath(*(part for part in path.parent.parts if "=" in part))
    folder.mkdir(parents=True)
    return folder / path.name


def _entries(file: File, stream: Any) -> Iterator[tuple[str, Any]]:
    if file.format == "tar":
        with tarfile.open(fileobj=stream, mode="r|") as tar:
            yield from ((entry.name, tar.extractfile(entry)) for entry in tar if entry.isfile())
        return
    try:
        with zipfile.ZipFile(stream) as archive:
            yield from ((entry.filename, archive.open(entry)) for entry in archive.infolist() if not entry.is_dir())
    except RuntimeError:
        raise GistError(f"{file.name} has a password or a rare compression. Unpack it first.") from None


def _blocks(file: File, source: Source, section: str) -> Iterator[str]:
    try:
        encoding = "utf-8-sig" if codecs.lookup(source.encoding).name == "utf-8" else source.encoding
    except LookupError:
        raise GistError(f"{section}.encoding: '{source.encoding}' is no encoding. Try 'cp1252' or 'utf-16'.") from None
    try:
        with file.unpacked() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            block = text.read(_BLOCK_CHARACTERS)
            # A bare carriage return ends lines only where nothing else does. Elsewhere it is part of a caption.
            bare_return = " " if "\n" in block.rstrip("\n") else "\n"
            while block:
                if "\0" in block:
                    raise UnicodeError
                while block.endswith("\r"):  # a block may not end in the middle of a line end
                    following = text.read(1)
                    if not following:
                        break
                    block += following
                yield block.replace("\r\n", "\n").replace("\r", bare_return) if "\r" in block else block
                block = text.read(_BLOCK_CHARACTERS)
    except UnicodeError:
        message = f"{file.name} is not {source.encoding} text. Save it as UTF-8."
        if section in CONFIGURED_SECTIONS:
            message += f' Or set {section}.encoding to its own, such as "cp1252" (Windows), "utf-16" or "gb18030".'
        raise GistError(message) from None


def _as_json_lines(blocks: Iterator[str], file: File) -> Iterator[str]:
    number, rest = 0, ""
    for block in itertools.chain(blocks, "\n"):
        *lines, rest = (rest + block).split("\n")
        for line in lines:
            number += 1
            try:
                yield json.dumps(ast.literal_eval(line.strip())) + "\n" if line.strip() else ""
            except (ValueError, SyntaxError, TypeError):
                raise GistError(f"Line {number} of {file.name} is not a Python literal. Check `format`.") from None
