"""Tells from a folder's contents whether it is a lake table or part of one, and which Iceberg version is current."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import fsspec

from gist_data.credentials import public_url
from gist_data.errors import GistError
from gist_data.sources.locate import File, listing, url_of

ICEBERG_METADATA = ".metadata.json"
_MARKS = {"delta": "_delta_log", "hudi": ".hoodie"}
_MOST_FOLDERS_ASKED = 100  # each costs an object store a few requests
_NAME_THE_FILE = f"Set it to the {ICEBERG_METADATA} file that your catalogue gives as the table's metadata location."


def lake_format(folder: str, setting: str) -> str | None:
    """Names the folder's lake format, if it has one.

    Delta comes first: with UniForm it also writes Iceberg metadata, which can lag behind its log.
    """
    with listing(folder, setting), suppress(PermissionError):  # a store may let us see only the log's own folder
        filesystem, path = fsspec.url_to_fs(folder)
        path = path.rstrip("/")
        filesystem.invalidate_cache()
        for kind, mark in _MARKS.items():
            if filesystem.isdir(f"{path}/{mark}"):
                return kind
        listed = filesystem.ls(f"{path}/metadata", detail=False) if filesystem.isdir(f"{path}/metadata") else []
        return "iceberg" if any(name.endswith(ICEBERG_METADATA) for name in listed) else None
    return None


def require_outside_lakes(files: Sequence[File], setting: str, *, but: str | None = None) -> None:
    """Refuses files that belong to a lake table, unless its format is `but`.

    Read as plain files, they would bring the table's deleted rows back.
    """
    table_files = [file for file in files if file.name.endswith((".parquet", ".avro", ".json"))]
    for folder in _folders_above(table_files):
        kind = lake_format(folder, setting)
        if kind in (None, but):
            continue
        fix = (
            "Export it as Parquet." if kind == "hudi" else f"Set the path to the table's folder, {public_url(folder)}."
        )
        raise GistError(
            f"{setting} is part of the {str(kind).title()} table {PurePosixPath(folder).name}, whose files also hold "
            f"deleted rows. {fix}"
        )


def _folders_above(files: Sequence[File]) -> list[str]:
    """Lists the folders above the first file, and the shallowest above the others.

    A glob may reach into a table from outside it.
    """
    if not files:
        return []
    folders = {folder for file in files for folder in _parent_folders(file)}
    shallowest_first = sorted(folders, key=lambda folder: (folder.count("/"), folder))
    return list(dict.fromkeys([*_parent_folders(files[0]), *shallowest_first[:_MOST_FOLDERS_ASKED]]))


def _parent_folders(file: File) -> list[str]:
    scheme, separator, path = file.url.rpartition("://")
    return [f"{scheme}{separator}{folder}" for folder in PurePosixPath(path).parents if folder.name]


def current_metadata(folder: str, setting: str, notes: list[str]) -> str:
    """Finds an Iceberg table's current metadata file.

    A writer stores this file before its catalogue accepts the commit, so the highest may be one that failed.
    Where the folder shows any sign of that, nothing is chosen.
    """
    filesystem, path = fsspec.url_to_fs(folder)
    listed = filesystem.ls(f"{path.rstrip('/')}/metadata", detail=False)
    numbers = {}
    for file in listed:
        if numbered := re.search(r"/v?(\d+)[^/]*\.metadata\.json$", file):
            numbers[file] = int(numbered[1])
    newest = [file for file, number in numbers.items() if number == max(numbers.values())]
    hint_file = next((file for file in listed if file.endswith("/version-hint.text")), None)
    if hint_file:
        hint = filesystem.cat_file(hint_file).decode(errors="replace").strip().removesuffix(ICEBERG_METADATA)
        newest = [
            file
            for file in newest
            if file.endswith(f"/{hint}{ICEBERG_METADATA}") or (hint.isdecimal() and int(hint) == numbers[file])
        ]
    was_made_anew = list(numbers.values()).count(0) > 1  # in the folder of an old table
    if len(newest) != 1 or was_made_anew:
        raise GistError(
            f"{setting} is an Iceberg table whose current version is unclear: its highest metadata file may be a "
            f"failed commit, or another table's. {_NAME_THE_FILE}"
        )
    name = PurePosixPath(newest[0]).name
    if not hint_file and not name.startswith("v"):  # without a catalogue, writing v<number> is itself the commit
        notes.append(
            f"{setting} is read at its highest metadata file, {name}. Only the Iceberg catalogue knows whether that "
            f"commit failed. {_NAME_THE_FILE}"
        )
    return url_of(newest[0], beside=folder)
