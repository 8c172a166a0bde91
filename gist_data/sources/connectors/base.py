"""What a connector offers, and what they share."""

import importlib
import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Protocol

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from gist_data.errors import GistError
from gist_data.sources.locate import File, url_of
from gist_data.sources.span import Span
from gist_data.storage.folders import empty_folder

_ROWS_A_GROUP, _GROUPS_A_FILE = 120_000, 100


class Connector(Protocol):
    name: str  # with no secret
    snapshot: str | None  # None where only its rows say whether it has changed
    runs_query: bool

    def read(self, span: Span | None) -> AbstractContextManager[pa.RecordBatchReader]:
        """Streams the table's rows. Rows outside the span may be left out."""


def library(module: str, *, needed_for: str, extra: str | None) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = f"'gist-data[{extra}]'" if extra else module.partition(".")[0].replace("_", "-")
        raise GistError(f"{needed_for}. Install its reader with: pip install {package}") from None


def fetch(connector: Connector, span: Span | None, folder: str) -> list[File]:
    empty_folder(folder)
    filesystem, root = fsspec.url_to_fs(folder)
    files = []
    with connector.read(span) as reader:
        schema = pa.schema(map(_without_views, reader.schema))
        groups = _row_groups(reader)
        for number, first in enumerate(groups):
            path = f"{root}/{number:05}.parquet"
            with filesystem.open(path, "wb") as file, pq.ParquetWriter(file, schema) as writer:
                for group in itertools.chain([first], itertools.islice(groups, _GROUPS_A_FILE - 1)):
                    writer.write_table(group.cast(schema))
            files.append(File(url_of(path, beside=folder), filesystem.size(path), is_query_result=connector.runs_query))
    return files


def _without_views(field: pa.Field) -> pa.Field:
    """Replaces Arrow's view types, in which delta-rs gives text, since the Parquet writer cannot slice them."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_without_views, kind)))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(_without_views(kind.key_field), _without_views(kind.item_field)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return field.with_type(pa.large_list(_without_views(kind.value_field)))
    return field.with_type({pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind))


def _row_groups(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Gathers batches into row groups. The last may be empty, so that a table with no rows keeps its columns."""
    batches, rows = [], 0
    for batch in reader:
        batches.append(batch)
        rows += len(batch)
        if rows >= _ROWS_A_GROUP:
            yield pa.Table.from_batches(batches)
            batches, rows = [], 0
    yield pa.Table.from_batches(batches, reader.schema)
