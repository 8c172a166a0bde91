"""Delta Lake and Iceberg. Their folders also hold rows that were deleted, so only their logs say what a table is."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from gist_data.credentials import public_url
from gist_data.engine.warehouse import identifier, literal
from gist_data.sources.connectors.base import library
from gist_data.sources.connectors.lake_errors import explained
from gist_data.sources.partitions import days_of
from gist_data.sources.span import Span


class Delta:
    runs_query = False

    def __init__(self, location: str, setting: str, snapshot: str | None) -> None:
        self.name, problem = public_url(location), f"{setting} is a Delta table"
        self._explained = functools.partial(explained, problem, reader="deltalake")
        deltalake = library("deltalake", needed_for=problem, extra="delta")
        with self._explained(snapshot):
            self._table = deltalake.DeltaTable(location, version=int(snapshot.split()[2]) if snapshot else None)
            self.snapshot: str | None = f"Delta version {self._table.version()} of {self._table.metadata().id}"

    @contextmanager
    def read(self, span: Span | None) -> Iterator[pa.RecordBatchReader]:
        with self._explained(self.snapshot):
            conditions = list(self._conditions(span)) if span else []
            yield pa.RecordBatchReader.from_stream(self._table.scan(predicate=" and ".join(conditions) or None))

    def _conditions(self, span: Span) -> Iterator[str]:
        if bounds := span.bounds(pa.schema(self._table.schema().to_arrow())):
            field, low, high = bounds
            low, high = (literal(bound) if isinstance(bound, str) else bound for bound in (low, high))
            yield f"{identifier(field.name)} >= {low} and {identifier(field.name)} < {high}"
            return
        for key in self._table.metadata().partition_columns:
            values = {partition[key] for partition in self._table.partitions() if partition[key]}
            too_early = []
            for value in values:
                days = days_of({key: value})
                if days and days[1] <= span.start:
                    too_early.append(literal(value))
            if too_early:
                yield f"({identifier(key)} is null or {identifier(key)} not in ({', '.join(too_early)}))"


class Iceberg:
    runs_query = False

    def __init__(self, location: str, setting: str, snapshot: str | None, *, metadata: str) -> None:
        self.name, problem = public_url(location), f"{setting} is an Iceberg table"
        self._explained = functools.partial(explained, problem, reader="pyiceberg")
        tables = library("pyiceberg.table", needed_for=problem, extra="iceberg")
        with self._explained(snapshot):
            self._table = tables.StaticTable.from_metadata(metadata)
            self._id = int(snapshot.split()[2]) if snapshot else self._table.metadata.current_snapshot_id
            self.snapshot: str | None = f"Iceberg snapshot {self._id} of {self._table.metadata.table_uuid}"

    @contextmanager
    def read(self, span: Span | None) -> Iterator[pa.RecordBatchReader]:
        from pyiceberg.expressions import GreaterThanOrEqual, LessThan
        from pyiceberg.io.pyarrow import ArrowScan

        with self._explained(self.snapshot):
            is_current = self._id == self._table.metadata.current_snapshot_id  # then with the newest column names
            scan: Any = self._table.scan(snapshot_id=None if is_current else self._id)
            bounds = span.bounds(scan.projection().as_arrow()) if span else None
            if bounds:
                field, low, high = bounds
                if pa.types.is_timestamp(field.type):
                    low, high = (f"{day}T00:00:00{'+00:00' if field.type.tz else ''}" for day in (low, high))
                scan = scan.filter(GreaterThanOrEqual(field.name, low) & LessThan(field.name, high))
            files = ArrowScan(scan.table_metadata, scan.io, scan.projection(), scan.row_filter)
            # One file at a time: given all of them, PyIceberg reads ahead until the whole table is in memory.
            batches = (batch for task in scan.plan_files() for batch in files.to_record_batches([task]))
            schema = scan.projection().as_arrow()
            yield pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in batches))
