"""Brings the rows of one shard together, through files, in bounded memory."""

from collections.abc import Iterator, Sequence

import fsspec
import numpy as np
import pyarrow as pa

_ROWS_PER_PIECE = 10_000
_FEWEST_ROWS_PER_ROUND = 250_000
_MOST_ROWS_PER_ROUND = 8_000_000


def scatter(rows: pa.RecordBatchReader, url: str, shard_count: int) -> None:
    """Writes one file, in rounds that hold a piece for each value of the column `shard`."""
    size = min(max(_ROWS_PER_PIECE * shard_count, _FEWEST_ROWS_PER_ROUND), _MOST_ROWS_PER_ROUND)
    schema = rows.schema.remove(rows.schema.get_field_index("shard"))
    filesystem, path = fsspec.url_to_fs(url)
    with filesystem.open(path, "wb") as file, pa.ipc.new_file(file, schema) as writer:
        for batch in _rounds(rows, size):
            shard = batch["shard"].to_numpy()
            order = pa.array(np.argsort(shard, kind="stable"))
            ordered = pa.record_batch([_taken(batch[name], order) for name in schema.names], schema)
            sizes = np.bincount(shard, minlength=shard_count)
            for start, length in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
                writer.write_batch(ordered.slice(start, length))


def gather(urls: Sequence[str], shard: int, shard_count: int) -> pa.Table:
    """Reads one shard's piece from every round of the files that `scatter` wrote."""
    pieces: list[pa.RecordBatch] = []
    for filesystem, path in map(fsspec.url_to_fs, urls):
        filesystem.invalidate_cache()
        with filesystem.open(path, "rb", cache_type="none") as file, pa.ipc.open_file(file) as reader:
            pieces += map(reader.get_batch, range(shard, reader.num_record_batches, shard_count))
    return pa.Table.from_batches(pieces, reader.schema)


def _taken(column: pa.Array, order: pa.Array) -> pa.Array:
    return column if column.null_count == len(column) else column.take(order)


def _rounds(rows: pa.RecordBatchReader, size: int) -> Iterator[pa.RecordBatch]:
    batches: list[pa.RecordBatch] = []
    for batch in rows:
        batches.append(batch)
        if sum(map(len, batches)) >= size:
            yield pa.concat_batches(batches) if len(batches) > 1 else batch
            batches = []
    if batches:
        yield pa.concat_batches(batches)
