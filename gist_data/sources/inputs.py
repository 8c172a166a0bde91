"""What a source's path names, pinned: these files as they are now, or this snapshot of a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from gist_data.config import Engine, Source
from gist_data.credentials import public_url
from gist_data.engine.warehouse import scratch_database
from gist_data.errors import GistError
from gist_data.queries import paths_in
from gist_data.sources.connectors.base import Connector, fetch
from gist_data.sources.connectors.databases import Database, is_database_url
from gist_data.sources.connectors.lake_folders import (
    ICEBERG_METADATA,
    current_metadata,
    lake_format,
    require_outside_lakes,
)
from gist_data.sources.connectors.lakes import Delta, Iceberg
from gist_data.sources.locate import File, locate
from gist_data.sources.partitions import is_needed
from gist_data.sources.span import Span
from gist_data.sources.tables import Table, open_table, reading


@dataclass
class Input:
    listed: list[File] = field(default_factory=list)
    beside: list[File] = field(default_factory=list)  # what a listed file's reader opens by itself
    connector: Connector | None = None
    span: Span | None = None
    files_outside_span: int = 0
    notes: list[str] = field(default_factory=list)

    def files(self, folder: str) -> list[File]:
        """Returns the files to read. A connector's table is first copied into the folder, once."""
        if self.connector and not self.listed:
            self.listed = fetch(self.connector, self.span, folder)
        return self.listed


def find_input(source: Source, section: str, *, span: Span | None = None, snapshot: str | None = None) -> Input:
    """Finds what a source's path names. What lies outside the span may be left out, unless there is a query."""
    location, setting = str(source.path), f"{section}.path"
    if source.query:
        span = None
    if is_database_url(location):
        return Input(connector=Database(source, section), span=span)
    found = Input(span=span)
    kind = lake_format(location, setting)
    if kind == "delta":
        return Input(connector=Delta(location, setting, snapshot), span=span)
    if kind == "iceberg":
        metadata = current_metadata(location, setting, found.notes)
        return replace(found, connector=Iceberg(location, setting, snapshot, metadata=metadata))
    files = locate(location, setting, found.notes)
    if location.endswith(ICEBERG_METADATA):
        require_outside_lakes(files, setting, but="iceberg")
        return Input(connector=Iceberg(location, setting, snapshot, metadata=location), span=span)
    require_outside_lakes(files, setting)
    found.beside = _write_ahead_logs(files, setting)
    files = [file for file in files if file not in found.beside]
    if len(files) == 1 and "://" not in location and files[0].format == "sqlite":
        return Input(connector=Database(source, section))
    found.listed = [file for file in files if not span or is_needed(file, span)] or files
    found.files_outside_span = len(files) - len(found.listed)
    return found


def files_in_query(source: Source, section: str) -> Iterator[File]:
    for path in paths_in(source.query or ""):
        files = locate(path, f"{section}.query")
        require_outside_lakes(files, f"A file in {section}.query")
        yield from [*files, *_write_ahead_logs(files, f"{section}.query")]


@contextmanager
def opened(source: Source, section: str, wanted: Sequence[str], found: Input | None = None) -> Iterator[Table]:
    """Opens a source as a table in this process alone, and keeps the order of its rows."""
    found = found or find_input(source, section)
    with scratch_database(Engine()) as (database, scratch), reading(section):
        database.rows("set preserve_insertion_order = true")
        files = found.listed or replace(found).files(str(scratch / "fetched"))  # a copy that goes with the scratch
        table = open_table(database, files, source, section=section, wanted=wanted, scratch=scratch)
        if not table:
            raise GistError(f"{public_url(str(source.path))} is empty. Name a file with rows.")
        yield table


def _write_ahead_logs(files: list[File], setting: str) -> list[File]:
    """Finds the `.wal` files in which DuckDB keeps commits that have not reached the database's file yet."""
    found = [f"{file.url}.wal" for file in files if "://" not in file.url and Path(f"{file.url}.wal").is_file()]
    return [file for path in found for file in locate(path, setting)]
