"""Writes a release's data, labels and taxonomy from a build's tables. Only the columns named here leave the build."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gist_data.engine.cores import side_by_side
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.evidence import SIGNALS
from gist_data.release.read import SPLITS
from gist_data.storage.files import csv_text, write_text

_ROWS_PER_GROUP = 200_000
_NAMES_BY_PERIOD = [("data", "oracle"), ("future", "future_oracle")]  # the events' folder, and the oracle's file


def write_tables(
    warehouse: Warehouse,
    folder: Path,
    *,
    events: str,
    oracle: str,
    periods: int,
    excluded_categories: list[int],
    canary: str,
) -> None:
    """`events` and `oracle` name the tables of the public draw, or of the twin."""
    warehouse.rows(f"create or replace temporary view drawn_events as from {events}")
    items = warehouse.arrow(
        "select * from pool_items where item_key in (select item_key from drawn_events) order by object_id"
    ).combine_chunks()
    texts = items.select(["object_id", "object_text"])
    warehouse.put("item_rows", items.select(["item_key"]).append_column("item_row", pa.arange(0, len(items))))
    for period, (events_folder, oracle_name) in enumerate(_NAMES_BY_PERIOD[:periods]):
        query = statement("release/released_events")
        by_split = (
            (warehouse.arrow(query, split=split, period=period), folder / events_folder / f"{split}.parquet")
            for split in reversed(SPLITS)  # the largest first, so that it is written while the others are sorted
        )
        list(side_by_side(lambda task: _write_events(*task, texts, canary), by_split))
        interests = f"select history_id as user_id, category_id from {oracle} where period = {period} order by all"
        _write(warehouse.arrow(interests), folder / "labels" / f"{oracle_name}.parquet")
    warehouse.rows("drop table item_rows")

    columns = ["object_id", "category_id"]
    if items["domain"].null_count < len(items):
        columns.append("domain")
    _write(items.select(columns), folder / "labels" / "items.parquet")
    # Intervals resample whole cohorts. Histories are independent draws, so each gets a cohort number to itself.
    histories = """
        select history_id as user_id, history_id[2:]::integer - 1 as cohort_id, split, segment from splits
        where history_id in (select history_id from drawn_events) order by all
    """
    _write(warehouse.arrow(histories), folder / "labels" / "histories.parquet")
    categories = warehouse.arrow(statement("release/released_categories"), excluded_categories=excluded_categories)
    category_rows = (row.values() for row in categories.to_pylist())
    write_text(folder / "taxonomy.csv", csv_text(categories.column_names, category_rows))


def _write(table: pa.Table, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.combine_chunks(), path, compression="zstd")


def _write_events(rows: pa.Table, path: Path, texts: pa.Table, canary: str) -> None:
    """Writes row groups of a fixed size, so that the bytes do not depend on how DuckDB's threads cut the result."""
    schema = pa.schema(
        [
            *((name, pa.string()) for name in ("user_id", "object_id", "object_text", "interaction_type")),
            ("interaction_time", pa.timestamp("ms", tz="UTC")),
        ],
        metadata={"canary": canary},
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, schema, compression="zstd", dictionary_pagesize_limit=1 << 24) as writer:
        for start in range(0, len(rows), _ROWS_PER_GROUP):
            group = rows.slice(start, _ROWS_PER_GROUP).combine_chunks()
            columns = [
                group["history_id"],
                *texts.take(group["item_row"]).columns,
                pa.array(SIGNALS).take(group["signal"]),
                group["time_ms"],
            ]
            writer.write_table(pa.table(columns, names=schema.names).cast(schema).combine_chunks())
