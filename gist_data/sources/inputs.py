"""What a source's path names, pinned: these files as they are now, or this snapshot of a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import fsspec

from gist_data.config import Engine, Source
from gist_data.credentials import public_url
from gist_data.engine.warehouse import scratch_database
from gist_data.errors import GistError
from gist_data.queries import paths_in
from gist_data.sources.connectors.base import Connector, Span, fetch
from gist_data.sources.connectors.databases import Database, is_database_url
from gist_data.sources.connectors.lakes import ICEBERG_METADATA, Delta, Iceberg, lake_format
from gist_data.sources.locate import File, locate
from gist_data.sources.partitions import is_needed
from gist_data.sources.tables import Table, open_table, reading

_FOLDERS_UP = 4


@dataclass
class Input:
    listed: list[File] = field(default_factory=list)
    connector: Connector | None = None
    span: Span | None = None
    files_outside_span: int = 0
    notes: list[str] = field(default_factory=list)

    def files(self, folder: str) -> list[File]:
        """A connector's table is copied into the folder, once."""
        if self.connector and not self.listed:
            self.listed = fetch(self.connector, self.span, folder)
        return self.listed


def find_input(source: Source, section: str, *, span: Span | None = None, snapshot: str | None = None) -> Input:
    """With a span, what lies outside it may be left out. A query sees everything."""
    location, setting, span = str(source.path), f"{section}.path", None if source.query else span
    if is_database_url(location):
        return Input(connector=Database(source, section), span=span)
    found = Input(span=span)
    files = locate(location, setting, found.notes)
    if location.endswith(ICEBERG_METADATA):
        return Input(connector=Iceberg(location, setting, snapshot), span=span)
    if lake := _lake_at(location, files, setting):
        return Input(connector=(Delta if lake_format(lake) == "delta" else Iceberg)(lake, setting, snapshot), span=span)
    if len(files) == 1 and "://" not in location and files[0].format == "sqlite":
        return Input(connector=Database(source, section))
    found.listed = [file for file in files if not span or is_needed(file, span)] or files
    found.files_outside_span = len(files) - len(found.listed)
    return found


def files_in_query(source: Source, section: str) -> Iterator[File]:
    for path in paths_in(source.query or ""):
        files = locate(path, f"{section}.query")
        _lake_at(path, files, f"A file in {section}.query")
        yield from files


@contextmanager
def opened(source: Source, section: str, wanted: Sequence[str], found: Input | None = None) -> Iterator[Table]:
    """A table that one process can read alone, in the order of its rows."""
    found = found or find_input(source, section)
    with scratch_database(Engine()) as (database, scratch), reading(section):
        database.rows("set preserve_insertion_order = true")
        files = found.listed or replace(found).files(str(scratch / "fetched"))  # a copy that goes with the scratch
        if not (table := open_table(database, files, source, section=section, wanted=wanted, scratch=scratch)):
            raise GistError(f"{public_url(str(source.path))} is empty. Name a file with rows.")
        yield table


def _lake_at(location: str, files: list[File], setting: str) -> str | None:
    """The table's folder, if the location is that. A part of a table is refused."""
    first = next((file for file in files if file.name.endswith((".parquet", ".avro", ".json"))), None)
    for folder in _folders_above(first) if first else ():
        if not (kind := lake_format(folder)):
            continue
        if kind != "hudi" and fsspec.url_to_fs(folder)[1] == fsspec.url_to_fs(location)[1].rstrip("/"):
            return folder
        fix = (
            "Export it as Parquet." if kind == "hudi" else f"Set the path to the table's folder, {public_url(folder)}."
        )
        raise GistError(f"{setting} is part of a {kind.title()} table, whose files also hold deleted rows. {fix}")
    return None


def _folders_above(file: File) -> list[str]:
    """Those that could be a table's own, the nearest first."""
    scheme, separator, path = file.url.rpartition("://")
    folders = [own for own in PurePosixPath(path).parents if own.name and "=" not in own.name]
    return [f"{scheme}{separator}{folder}" for folder in folders[:_FOLDERS_UP]]
