"""DuckDB, and the statements in `sql/` that run on it."""

import functools
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import duckdb
import fsspec
import pandas as pd
import pyarrow as pa

from gist_data.config import Engine
from gist_data.errors import GistError, explain
from gist_data.storage.files import bundled

MICROSECONDS_A_DAY = 86_400_000_000
_ROWS_PER_BATCH = 250_000
_SIGNS_OF_DAMAGE = (duckdb.IOException, duckdb.SerializationException, duckdb.FatalException, duckdb.InternalException)


def damaged(path: Path | str | None) -> str:
    return f"{path} is damaged. Build with --fresh, which computes it again."


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@functools.cache
def statement(name: str) -> str:
    return (bundled("sql") / f"{name}.sql").read_text(encoding="utf-8")


class Warehouse:
    """A database file, or one in memory. A statement's table arguments become views, and the rest `$values`."""

    def __init__(self, path: Path | None = None, *, engine: Engine | None = None, spill: Path | None = None) -> None:
        engine = engine or Engine()
        self._path = path
        settings: dict[str, Any] = {
            "memory_limit": engine.memory,
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,  # it would fill the memory with files that are read once
            "python_enable_replacements": False,
        }
        if engine.threads:
            settings["threads"] = engine.threads
        if spill:
            settings["temp_directory"] = str(spill)
        try:
            self._database = duckdb.connect(str(path or ":memory:"), config=settings)
        except duckdb.Error as error:
            if "set lock" in str(error):
                raise GistError(f"Another program has {path} open. Close it and try again.") from None
            raise GistError(explain(error) or damaged(path)) from None
        self._of_thread, self._opening = threading.local(), threading.Lock()

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """Each thread has its own, with its own temporary views."""
        if not hasattr(self._of_thread, "connection"):
            with self._opening:
                self._of_thread.connection = self._database.cursor()
            self._of_thread.connection.execute("set timezone = 'UTC'; set enable_progress_bar = false")
        return self._of_thread.connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._database.close()

    def reach(self, location: str) -> None:
        """Lets statements name files in this location's object store."""
        if not fsspec.core.split_protocol(location)[0]:
            return
        filesystem = fsspec.url_to_fs(location, use_listings_cache=False)[0]  # the URL may name its account
        name = filesystem.protocol if isinstance(filesystem.protocol, str) else filesystem.protocol[0]
        if not self.connection.filesystem_is_registered(name):
            self.connection.register_filesystem(filesystem)

    def rows(self, sql: str, **arguments: Any) -> list[tuple[Any, ...]]:
        with self._bound(sql, arguments) as values:
            return self.connection.execute(sql, values).fetchall()

    def value(self, sql: str, **arguments: Any) -> Any:
        return self.rows(sql, **arguments)[0][0]

    def arrow(self, sql: str, **arguments: Any) -> pa.Table:
        with self._bound(sql, arguments) as values:
            return self.connection.sql(sql, params=values).to_arrow_table()

    @contextmanager
    def stream(self, sql: str, **arguments: Any) -> Iterator[pa.RecordBatchReader]:
        with self._bound(sql, arguments) as values:
            # With a large buffer, DuckDB keeps producing rows while the reader handles earlier ones.
            self.connection.execute("set streaming_buffer_size = '64MB'")
            with self.connection.sql(sql, params=values).to_arrow_reader(_ROWS_PER_BATCH) as reader:
                try:
                    yield reader
                except OSError as error:  # Arrow passes DuckDB's errors on as an OSError with no errno
                    if error.errno:
                        raise
                    raise duckdb.Error(str(error)) from None

    def frame(self, sql: str, **arguments: Any) -> pd.DataFrame:
        return self.arrow(sql, **arguments).to_pandas()

    def make(self, name: str, **arguments: Any) -> None:
        """Makes the table that this file in `sql/` is named for."""
        self.rows(f"create or replace table {Path(name).name} as {statement(name)}", **arguments)

    def put(self, table: str, content: pd.DataFrame | pa.Table) -> None:
        self.rows(f"create or replace table {table} as select * from new_rows", new_rows=content)

    def put_parts(self, table: str, parts: Iterable[pa.Table]) -> None:
        """Makes a table from parts that need not fit in memory together. There must be at least one."""
        for number, part in enumerate(parts):
            if number:
                self.rows(f"insert into {table} select * from new_rows", new_rows=part)
            else:
                self.put(table, part)

    def digest(self, sql: str) -> str:
        """Returns a digest of the rows that ignores their order, and is the same in every version of DuckDB."""
        return str(self.value(f"select sum(md5_number_lower(to_json(whole_row)::varchar)) from ({sql}) as whole_row"))

    def columns(self, relation: str) -> dict[str, str]:
        """Returns each column's type, by its name."""
        return {row[0]: row[1] for row in self.rows(f"describe select * from {relation}")}

    @contextmanager
    def _bound(self, sql: str, arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Registers the tables among the arguments, yields the `$values` that `sql` uses, and explains its errors."""
        tables = {name: value for name, value in arguments.items() if isinstance(value, pd.DataFrame | pa.Table)}
        for name, table in tables.items():
            self.connection.register(name, table)
        try:
            yield {name: value for name, value in arguments.items() if re.search(rf"\${name}\b", sql)}
        except duckdb.Error as error:
            # A commit that passes the memory limit raises another type of error, so its message is checked too.
            if isinstance(error, duckdb.OutOfMemoryException) or "could not allocate block" in str(error):
                raise GistError(
                    "DuckDB ran out of memory. Raise engine.memory or lower engine.threads; finished work is kept."
                ) from None
            message = explain(error)
            if message:
                raise GistError(message) from None
            if self._path and isinstance(error, _SIGNS_OF_DAMAGE):
                raise GistError(damaged(self._path)) from None
            raise
        finally:
            with suppress(duckdb.Error):  # after a fatal error, the connection takes nothing more
                for name in tables:
                    self.connection.unregister(name)


@contextmanager
def scratch_database(engine: Engine, *locations: str, within: Path | None = None) -> Iterator[tuple[Warehouse, Path]]:
    """Opens a database for one task, with a private folder that it spills into."""
    with (
        tempfile.TemporaryDirectory(prefix="gist-data-", dir=within) as scratch,
        Warehouse(engine=engine, spill=Path(scratch) / "spill") as database,
    ):
        database.rows("set preserve_insertion_order = false")
        for location in locations:
            database.reach(location)
        yield database, Path(scratch)
