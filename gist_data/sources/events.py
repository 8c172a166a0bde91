"""Reads the log once into shards of clean events, and counts every row that it drops.

Step one splits batches of files by user. Step two cleans each shard and replaces user ids with keyed numbers.
"""

import datetime
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gist_data.config import Config
from gist_data.display.progress import track
from gist_data.engine.shards import Workers
from gist_data.engine.shuffle import scatter
from gist_data.engine.warehouse import Warehouse, scratch_database, statement
from gist_data.errors import GistError
from gist_data.sources.cleaning import Cleaned, Shard, clean_shard
from gist_data.sources.conditions import names_in
from gist_data.sources.locate import File, named
from gist_data.sources.meaning.concerns import overruled_flags
from gist_data.sources.meaning.crowds import most_rows_of_a_person
from gist_data.sources.meaning.mapping import Mapped, map_log, wanted_columns
from gist_data.sources.meaning.profiles import show_json_fields
from gist_data.sources.meaning.unused import ActionTally, Unused, unused_actions, unused_columns
from gist_data.sources.meaning.views import RowsOfOneView
from gist_data.sources.opt_outs import OptOuts
from gist_data.sources.span import Span
from gist_data.sources.summary import LogSummary, summarise
from gist_data.sources.tables import open_table, reading
from gist_data.sources.times import UNITS
from gist_data.storage.folders import empty_folder

_PACKED_BYTES_A_SHARD, _TEXT_BYTES_A_SHARD = 56 << 20, 256 << 20
_BYTES_A_BATCH = 1 << 30
_MOST_ROWS_A_BATCH = 1 << 40
_MAX_SHARDS = 4_096
_ROWS_THAT_MAY_GO_ON = 0.1
_FEWEST_EVENTS_A_USER, _SHORTEST_LOG = 5, datetime.timedelta(minutes=10)


def read_events(
    config: Config,
    files: list[File],
    items: pa.Table,
    opt_outs: OptOuts,
    workers: Workers,
    *,
    user_secret: str,
    span: Span | None = None,
    with_examples: bool = False,
) -> LogSummary:
    events, shard_count = config.events, _shard_count(files)
    known_items = items.select(["item_key", "item_id", "is_private"])
    known_items = known_items.append_column("has_text", pc.is_valid(items["item_text"]))
    batches = [
        _Batch(
            config,
            workers.scratch,
            batch_files,
            f"{workers.folder}/split/{n}.arrow",
            shard_count,
            known_items,
            with_examples,
            number=n,
        )
        for n, batch_files in enumerate(_batches(files, config))
    ]
    try:
        empty_folder(f"{workers.folder}/split")
        results = list(track(workers.map(_split_batch, batches), total=len(batches), label="Reading the log"))
        splits = [split for split in results if split]
        _require_one_time_format(splits)
        empty_folder(f"{workers.folder}/events")
        shards = [
            Shard(
                engine=config.engine,
                settings=events,
                has_actions=any(split.mapped.action for split in splits),
                scratch=workers.scratch,
                parts=[split.output for split in splits],
                number=number,
                count=shard_count,
                output=workers.shard_path(number),
                max_rows_per_user=events.max_rows_per_user,
                until_us=span.window_end_us if span else None,
                opt_outs=opt_outs,
                user_secret=user_secret,
            )
            for number in range(shard_count if splits else 0)
        ]
        cleaned, crowds = _clean(config, workers, shards)
    finally:
        empty_folder(f"{workers.folder}/split")  # it holds raw user ids

    summary = summarise([line for split in splits for line in split.malformed_lines], cleaned)
    summary.unused = _unused(config, splits)
    if events.exclude_users:
        summary.opt_outs = opt_outs.count({found for shard in cleaned for found in shard.opted_out})
    if crowds and with_examples:
        summary.examples["not_a_user"] = f"user {named(crowds)}"
    summary.notes = [*(note for split in splits for note in split.notes), *_notes(config, summary, len(crowds))]
    summary.mixed_units = _mixed_units(config, summary, cleaned)
    doubts_of_batches = dict.fromkeys(doubt for split in splits for doubt in split.doubts)
    summary.doubts = [*doubts_of_batches, *_doubts(config, summary, cleaned)]
    return summary


@dataclass(frozen=True)
class _Batch:
    config: Config
    scratch: Path | None
    files: list[File]
    output: str
    shard_count: int
    items: pa.Table
    with_examples: bool
    number: int


@dataclass(frozen=True)
class _Split:
    output: str
    mapped: Mapped
    malformed_lines: Sequence[str]
    notes: Sequence[str]
    doubts: Sequence[str]
    columns: list[Unused] = field(repr=False)
    actions: ActionTally = field(repr=False)


def _split_batch(batch: _Batch) -> _Split | None:
    """Reads a batch of files and splits its rows by user. Returns None if the files are empty."""
    config, events, actions = batch.config, batch.config.events, ActionTally()
    # Under a guarantee, one user's values may not decide how everyone's are read.
    decimal = events.decimal
    if not decimal and config.privacy.epsilon:
        decimal = "."
    with scratch_database(config.engine, within=batch.scratch) as (database, scratch), reading("events"):
        wanted = wanted_columns(events, config.signals)
        table = open_table(database, batch.files, events, section="events", wanted=wanted, scratch=scratch)
        if table is None:
            return None
        show_json_fields(table, wanted)
        mapped = map_log(table, events, config.signals, decimal=decimal)
        columns = unused_columns(table, events, config.signals, mapped, _columns_of_items(config))
        doubts = list(overruled_flags(table, events, config.signals))
        table.forget_malformed_lines()
        database.put("known_items", batch.items)
        _order_rows(database, batch)
        database.rows(statement("sources/drop_reason"))
        query = _split_events(with_examples=batch.with_examples, with_actions=bool(mapped.action))
        with database.stream(query, shard_count=batch.shard_count, has_times=bool(events.time)) as rows:
            scatter(_without_actions(rows, actions), batch.output, batch.shard_count)
        return _Split(batch.output, mapped, table.malformed_lines(), table.notes, doubts, columns, actions)


def _split_events(*, with_examples: bool, with_actions: bool) -> str:
    """A column that is not needed becomes an empty flag, since text takes time even where it is all null."""
    example = "example" if with_examples else "null::boolean"
    action = "action" if with_actions else "null::boolean"
    return f"select * replace ({example} as example, {action} as action) from ({statement('sources/split_events')})"


def _order_rows(database: Warehouse, batch: _Batch) -> None:
    """Makes `ordered_rows`. A log with no times has only the order of its rows, so their numbers stand in for times."""
    time = "time_us"
    if not batch.config.events.time:
        database.rows("set preserve_insertion_order = true; set threads = 1")  # so that a query's order repeats too
        time = f"{batch.number * _MOST_ROWS_A_BATCH} + row_number() over ()"
    database.rows(f"create view ordered_rows as select * replace ({time} as time_us) from log_rows")


def _require_one_time_format(splits: list[_Split]) -> None:
    formats = {split.mapped.time_format for split in splits} - {None, "iso"}
    if len(formats) > 1:
        raise GistError(
            f"The log's files write times differently ({', '.join(sorted(map(str, formats)))}). Set events.time_format."
        )


def _columns_of_items(config: Config) -> list[str]:
    items = config.items
    names = [*items.text, items.category, items.parent, items.domain, *items.ignore, *names_in([items.public])]
    return [name for name in names if name] if config.log_holds_items or items.path == config.events.path else []


def _without_actions(rows: pa.RecordBatchReader, tally: ActionTally) -> pa.RecordBatchReader:
    """Counts the rows' actions in `tally` as they stream by, and drops that column."""

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in rows:
            tally.add(pa.table(batch.select(["action", "signal"])))
            yield batch.drop_columns("action")

    return pa.RecordBatchReader.from_batches(rows.schema.remove(rows.schema.get_field_index("action")), batches())


def _clean(config: Config, workers: Workers, shards: list[Shard]) -> tuple[list[Cleaned], list[str]]:
    """Cleans the shards, and also returns the ids that have too many rows to be a person.

    Where the limit follows from the rows, the shards with such ids are cleaned again without them.
    """
    cleaned = list(track(workers.map_shards(clean_shard, shards), total=len(shards), label="Cleaning shards"))
    busiest = {user: rows for shard in cleaned for user, rows in shard.busiest.items()}
    limit = config.events.max_rows_per_user
    usual = sum(sum(shard.signals) for shard in cleaned) / max(sum(shard.users for shard in cleaned), 1)
    # Under a guarantee no user's rows may set a limit for others, and each id's weight is bounded anyway.
    if not limit and not config.privacy.epsilon:
        limit = most_rows_of_a_person(busiest.values(), mean=usual)
        if limit:
            crowded = [shard for shard in shards if max(cleaned[shard.number].busiest.values(), default=0) > limit]
            again = workers.map_shards(clean_shard, [replace(shard, max_rows_per_user=limit) for shard in crowded])
            for shard, result in zip(crowded, again, strict=True):
                cleaned[shard.number] = result
    return cleaned, sorted(user for user, rows in busiest.items() if limit and rows > limit)


def _unused(config: Config, splits: list[_Split]) -> list[Unused]:
    columns: dict[str, Unused] = {}
    for column in (column for split in splits for column in split.columns):
        if column.name not in columns or column.concern:
            columns[column.name] = column
    action = next((split.mapped.action for split in splits if split.mapped.action), None)
    unused = list(columns.values())
    if action:
        unused += unused_actions([split.actions for split in splits], config.events, config.signals, action)
    return unused


def _notes(config: Config, summary: LogSummary, crowds: int) -> Iterator[str]:
    counts = summary.opt_outs
    if counts and counts["matched"] < counts["listed"]:
        yield (
            f"Of the {counts['listed']:,} ids in events.exclude_users, {counts['matched']:,} matched. Check that "
            "the others have no row in what was read, and that they are the same kind of id as events.user."
        )
    if crowds and not config.events.max_rows_per_user:
        subject = "One id holds" if crowds == 1 else f"{crowds} ids hold"
        yield (
            f"{subject} far more rows than any person, as one that all guests share does, so "
            f"{summary.dropped['not_a_user']:,} rows are dropped. If they are a person's, set "
            "events.max_rows_per_user above that."
        )
    if count := summary.dropped.get("undated"):
        yield f"{count:,} rows have no real date, but one in 1970 or before, and are dropped."
    if count := summary.dropped.get("impossible_value"):
        yield f"{count:,} rows get no signal, since a watch time is negative or overflowed, or a duration is zero."
    for signal, condition in config.signals:
        if condition and summary.events_kept and not summary.signals[signal]:
            yield (
                f"No event got signals.{signal}. Check its condition against the log's values, and against those "
                "before it."
            )


def _mixed_units(config: Config, summary: LogSummary, cleaned: list[Cleaned]) -> str | None:
    events, in_1970 = config.events, sum(shard.in_1970 for shard in cleaned)
    last_year = datetime.datetime.fromisoformat(summary.last_time).year if summary.last_time else 0
    # A few lie outside any calendar window, but one of them could be a user's own.
    allowed = events.max_bad_share * summary.events_kept if config.window.align == "calendar" else 0
    if events.time_format not in UNITS or last_year <= 1980 or in_1970 <= allowed:
        return None
    return (
        f"As {events.time_format}, {in_1970:,} of the log's times lie in 1970, and others up to {last_year}. Its "
        "files use different units, or some dates were lost: remove events.time_format, and each number is read "
        "by its size."
    )


def _doubts(config: Config, summary: LogSummary, cleaned: list[Cleaned]) -> Iterator[str]:
    """Yields a message for each sign that the config misreads the rows."""
    events = config.events
    if not (summary.first_time and summary.last_time):
        return
    first, last = map(datetime.datetime.fromisoformat, (summary.first_time, summary.last_time))
    if last - first < _SHORTEST_LOG and summary.events_kept >= _FEWEST_EVENTS_A_USER * max(summary.users, 5):
        yield (
            f"All of the log's times lie within minutes, so '{events.time}' seems to say when it was loaded. Set "
            "events.time to the column that says when each event happened, or remove it."
        )
        return
    sampled = RowsOfOneView(
        sum(shard.one_view.view_rows for shard in cleaned),
        sum(shard.one_view.rows_that_go_on for shard in cleaned),
        None,
    )
    if events.view_gap is None and sampled.are_more_than(_ROWS_THAT_MAY_GO_ON):
        yield (
            f"The log seems to have several rows for one view: {sampled.rows_that_go_on / sampled.view_rows:.0%} of "
            "its rows are soon followed by another of the same user and item. Set events.view_gap = 1800 to count "
            "each view once, by its final state, or to 0 if each row is a view. Rows that each hold only a part of the "
            "watch time must first be added up in events.query."
        )


def _shard_count(files: list[File]) -> int:
    def shards(file: File) -> float:
        is_plain_text = file.name.lower().endswith((".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".ndjson"))
        return file.size / (_TEXT_BYTES_A_SHARD if is_plain_text else _PACKED_BYTES_A_SHARD)

    return min(max(math.ceil(sum(map(shards, files))), 2), _MAX_SHARDS)


def _batches(files: list[File], config: Config) -> list[list[File]]:
    """Groups the files by size alone, so every engine reads alike. A query must see all the files at once."""
    batches: list[list[File]] = [[]]
    size = 0
    for file in files:
        if size > _BYTES_A_BATCH and not config.events.query:
            batches.append([])
            size = 0
        batches[-1].append(file)
        size += file.size
    return batches
