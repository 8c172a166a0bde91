"""Delta Lake and Iceberg. Their folders also hold rows that were deleted, so only their logs say what a table is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import fsspec
import pyarrow as pa

from gist_data.credentials import public_url
from gist_data.engine.warehouse import identifier, literal
from gist_data.errors import GistError
from gist_data.sources.connectors.base import Span, library
from gist_data.sources.partitions import days_of

ICEBERG_METADATA = ".metadata.json"
_MARKS = {"delta": "_delta_log", "hudi": ".hoodie"}


def lake_format(folder: str) -> str | None:
    filesystem, path = fsspec.url_to_fs(folder)
    with suppress(PermissionError):  # a store may let us see only the log's own folder
        listed = filesystem.ls(f"{path}/metadata", detail=False) if filesystem.isdir(f"{path}/metadata") else []
        if any(name.endswith(ICEBERG_METADATA) for name in listed):
            return "iceberg"
        return next((name for name, mark in _MARKS.items() if filesystem.isdir(f"{path}/{mark}")), None)
    return None


class Delta:
    runs_query = False

    def __init__(self, location: str, setting: str, snapshot: str | None) -> None:
        self.name, self._problem = public_url(location), f"{setting} is a Delta table"
        deltalake = library("deltalake", needed_for=self._problem, extra="delta")
        with _explained(self._problem, snapshot):
            self._table = deltalake.DeltaTable(location, version=int(snapshot.split()[2]) if snapshot else None)
            self.snapshot: str | None = f"Delta version {self._table.version()} of {self._table.metadata().id}"

    @contextmanager
    def read(self, span: Span | None) -> Iterator[pa.RecordBatchReader]:
        with _explained(self._problem, self.snapshot):
            conditions = list(self._conditions(span)) if span else []
            yield pa.RecordBatchReader.from_stream(self._table.scan(predicate=" and ".join(conditions) or None))

    def _conditions(self, span: Span) -> Iterator[str]:
        if bounds := span.bounds(pa.schema(self._table.schema().to_arrow())):
            field, low, high = bounds
            low, high = (literal(own) if isinstance(own, str) else own for own in (low, high))
            yield f"{identifier(field.name)} >= {low} and {identifier(field.name)} < {high}"
            return
        for key in self._table.metadata().partition_columns:
            values = {own[key] for own in self._table.partitions() if own[key]}
            if over := [own for own in values if (days := days_of({key: own})) and days[1] <= span.start]:
                yield f"({identifier(key)} is null or {identifier(key)} not in ({', '.join(map(literal, over))}))"


class Iceberg:
    runs_query = False

    def __init__(self, location: str, setting: str, snapshot: str | None) -> None:
        self.name, self._problem = public_url(location), f"{setting} is an Iceberg table"
        tables = library("pyiceberg.table", needed_for=self._problem, extra="iceberg")
        metadata = location if location.endswith(ICEBERG_METADATA) else _newest_metadata(location, setting)
        with _explained(self._problem, snapshot):
            self._table = tables.StaticTable.from_metadata(metadata)
            self._id = int(snapshot.split()[2]) if snapshot else self._table.metadata.current_snapshot_id
            self.snapshot: str | None = f"Iceberg snapshot {self._id} of {self._table.metadata.table_uuid}"

    @contextmanager
    def read(self, span: Span | None) -> Iterator[pa.RecordBatchReader]:
        from pyiceberg.expressions import GreaterThanOrEqual, LessThan

        with _explained(self._problem, self.snapshot):
            is_current = self._id == self._table.metadata.current_snapshot_id  # then with the newest column names
            scan: Any = self._table.scan(snapshot_id=None if is_current else self._id)
            if span and (bounds := span.bounds(scan.projection().as_arrow())):
                field, low, high = bounds
                if pa.types.is_timestamp(field.type):
                    low, high = (f"{day}T00:00:00{'+00:00' if field.type.tz else ''}" for day in (low, high))
                scan = scan.filter(GreaterThanOrEqual(field.name, low) & LessThan(field.name, high))
            yield scan.to_arrow_batch_reader()


def _newest_metadata(folder: str, setting: str) -> str:
    """Only a catalogue knows for sure, so two with one number are not chosen between."""
    filesystem, path = fsspec.url_to_fs(folder)
    numbers = {
        own: int(found[1])
        for own in filesystem.ls(f"{path.rstrip('/')}/metadata", detail=False)
        if (found := re.search(r"/v?(\d+)[^/]*\.metadata\.json$", own))
    }
    newest = [own for own, number in numbers.items() if number == max(numbers.values())]
    if len(newest) != 1 or list(numbers.values()).count(0) > 1:  # a table was made anew in the folder of an old one
        raise GistError(
            f"{setting} is an Iceberg table whose current version is unclear. Set it to the {ICEBERG_METADATA} file "
            "that your catalogue gives as the table's metadata location."
        )
    return filesystem.unstrip_protocol(newest[0]) if "://" in folder else newest[0]


@contextmanager
def _explained(problem: str, snapshot: str | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # these libraries and their stores raise many unrelated types
        if isinstance(error, MemoryError) or getattr(error, "errno", None) not in (None, 2):
            raise
        cause, at = " ".join(str(error).split())[:300], f" at {snapshot}" if snapshot else ""
        raise GistError(
            f"{problem} that cannot be read{at} ({cause}). Check the path and your credentials, and that its files "
            "were not moved or vacuumed."
        ) from None
