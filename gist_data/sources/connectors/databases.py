"""A table or a query in a database, through ADBC. Its URL may hold ${VARIABLE}, so that the config holds no secret."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pyarrow as pa

from gist_data.config import Source
from gist_data.credentials import public_url, redacted, secrets_in
from gist_data.engine.warehouse import identifier, literal
from gist_data.errors import GistError, suggest
from gist_data.sources.connectors.base import library
from gist_data.sources.span import Span

_DRIVERS = {"postgresql": "postgresql", "postgres": "postgresql", "sqlite": "sqlite", "snowflake": "snowflake"}
_DRIVERS |= dict.fromkeys(("grpc", "grpc+tls"), "flightsql")
_EXTRAS = {"postgresql": "postgres", "sqlite": "sqlite"}
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def is_database_url(location: str) -> bool:
    return bool(_VARIABLE.fullmatch(location)) or location.partition("://")[0].lower() in _DRIVERS


class Database:
    snapshot: str | None = None

    def __init__(self, source: Source, section: str) -> None:
        location = str(source.path)
        self._source, self._section = source, section
        self.name, self.runs_query = public_url(location), bool(source.query and not source.table)
        self._url = _expanded(location, f"{section}.path") if is_database_url(location) else f"sqlite:///{location}"
        scheme, _, rest = self._url.partition("://")
        if scheme.lower() not in _DRIVERS:
            raise GistError(f"{section}.path is no database's URL. Start it with one of: {', '.join(_DRIVERS)}.")
        self._driver = _DRIVERS[scheme.lower()]
        if self._driver == "sqlite":
            self._url = f"{Path(rest[1:]).absolute().as_uri()}?mode=ro"
        needed_for = f"{section}.path is a {self._driver} database"
        self._dbapi = library(
            f"adbc_driver_{self._driver}.dbapi", needed_for=needed_for, extra=_EXTRAS.get(self._driver)
        )

    @contextmanager
    def read(self, span: Span | None) -> Iterator[pa.RecordBatchReader]:
        try:
            with self._dbapi.connect(self._url) as connection, connection.cursor() as cursor:
                if self._driver == "postgresql":
                    cursor.execute("set transaction read only")
                cursor.execute(self._select(cursor, span))
                yield cursor.fetch_record_batch()
        except (self._dbapi.Error, pa.ArrowException, OSError) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            cause = " ".join(redacted(str(error), self._secrets()).split())[:300]
            raise GistError(
                f"{self.name} cannot be read ({cause}). Check {self._section}.path, its table or query, and the "
                "credentials in the environment."
            ) from None

    def _select(self, cursor: Any, span: Span | None) -> str:
        query = (self._source.query or "").rstrip("; \n")
        relation = f"({query}\n) as result" if self.runs_query else self._table(cursor)
        cursor.execute(f"select * from {relation} limit 0")
        schema = cursor.fetch_arrow_table().schema
        columns = [f"{self._value(field)} as {identifier(field.name)}" for field in schema]
        condition = ""
        bounds = span.bounds(schema) if span and self._driver != "sqlite" else None
        if bounds:
            field, low, high = bounds
            low, high = (literal(bound) if isinstance(bound, str) else bound for bound in (low, high))
            condition = f" where {identifier(field.name)} >= {low} and {identifier(field.name)} < {high}"
        return f"select {', '.join(columns)} from {relation}{condition}"

    def _value(self, field: pa.Field) -> str:
        """An interval comes as seconds, and other types that Parquet lacks as text.

        So does all of SQLite, whose driver types a column by its first rows.
        """
        name = identifier(field.name)
        if self._driver == "sqlite":
            return (
                f"case typeof({name}) when 'blob' then lower(hex({name})) else coalesce(cast({name} as text), '') end"
            )
        if self._driver == "postgresql" and pa.types.is_interval(field.type):
            return f"cast(extract(epoch from {name}) as double precision)"
        if self._driver == "postgresql" and isinstance(field.type, pa.JsonType):
            return f"{name} #>> '{{}}'"  # a text without its quotes
        is_unwritable = isinstance(field.type, pa.BaseExtensionType) or "interval" in str(field.type)
        return f"cast({name} as text)" if is_unwritable else name

    def _table(self, cursor: Any) -> str:
        table = self._source.table
        if self._driver == "sqlite":
            cursor.execute("select name from sqlite_master where type in ('table', 'view') and name not like 'sqlite%'")
            tables = [name for (name,) in cursor.fetchall()]
            if not table:
                table = tables[0] if len(tables) == 1 else ""
            if table.lower() not in map(str.lower, tables):
                raise GistError(f"Set {self._section}.table to a table of {self.name}. {suggest(table, tables)}")
            return identifier(table)
        if not table:
            raise GistError(f"Say what to read from {self.name}: set {self._section}.table or {self._section}.query.")
        parts = re.findall(r'"(?:[^"]|"")+"|[^.]+', table)
        return ".".join(part if re.fullmatch(r'[a-z_]\w*|"([^"]|"")+"', part) else identifier(part) for part in parts)

    def _secrets(self) -> list[str]:
        parts = urlsplit(self._url)
        credentials = parts.netloc.rpartition("@")[0].split(":", 1)
        from_environment = [os.environ[name] for name in _VARIABLE.findall(str(self._source.path))]
        return [*credentials, *map(unquote, credentials), *from_environment, *secrets_in(dict(parse_qsl(parts.query)))]


def _expanded(location: str, setting: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise GistError(f"{setting} needs the variable {found[1]}. Set it.")
        return os.environ[found[1]] if found[0] == location else quote(os.environ[found[1]], safe="")

    return _VARIABLE.sub(value, location)
