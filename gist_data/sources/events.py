"""Reads the log once into shards of clean events, and counts every row that it drops.

Step one splits batches of files by user. Step two cleans each shard and replaces user ids with keyed numbers.
"""

import datetime
import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gist_data.config import Config
from gist_data.display.progress import track
from gist_data.engine.shards import Workers
from gist_data.engine.shuffle import scatter
from gist_data.engine.warehouse import scratch_database, statement
from gist_data.errors import GistError
from gist_data.evidence import SIGNALS
from gist_data.sources.cleaning import Cleaned, Shard, clean_shard
from gist_data.sources.locate import File
from gist_data.sources.mapping import map_log, wanted_columns
from gist_data.sources.opt_outs import OptOuts
from gist_data.sources.tables import open_table, reading
from gist_data.sources.times import UNITS
from gist_data.storage.folders import empty_folder

_PACKED_BYTES_A_SHARD, _TEXT_BYTES_A_SHARD = 56 << 20, 256 << 20
_BYTES_A_BATCH = 1 << 30
_MAX_SHARDS = 4_096
_BAD_ROW_FIXES = {
    "malformed_row": "Check events.separator and events.quote, and events.user and events.item.",
    "missing_user": "Check events.user, and that the ids were not rounded (1.2E+17) as floats or in a spreadsheet.",
    "missing_item": "Check events.item, and that the ids were not rounded (1.2E+17) as floats or in a spreadsheet.",
    "bad_time": "Check events.time and events.time_format, and events.timezone for a zone such as BST, CST or IST.",
    "unreadable_value": "Check the columns in [signals], and events.decimal.",
}


@dataclass
class LogSummary:
    events_read: int
    events_kept: int
    dropped: dict[str, int]
    users: int
    items: int
    signals: dict[str, int]
    first_time: str | None
    last_time: str | None
    join_rate: float | None
    shards: int
    opt_outs: dict[str, int] | None = None  # how many ids are listed, and how many matched
    examples: dict[str, str] = field(default_factory=dict)  # values from the log: for the terminal only
    notes: list[str] = field(default_factory=list)

    def refusal(self, max_bad_share: float) -> str | None:
        """Why no release can be built from this log, if so."""
        bad = {reason: count for reason, count in self.dropped.items() if reason in _BAD_ROW_FIXES}
        if not self.events_read:
            return "The log is empty. Point events.path at files with rows."
        if sum(bad.values()) > max_bad_share * self.events_read:
            worst = max(bad, key=bad.__getitem__)
            return (
                f"{sum(bad.values()):,} of the log's {self.events_read:,} rows cannot be read, mostly as {worst}. "
                f"{_BAD_ROW_FIXES[worst]} `gist-data preview` shows an example; events.max_bad_share is the limit."
            )
        if self.join_rate == 0:
            return "Events and items do not join. Check that events.item and items.id hold the same ids."
        if not self.events_kept and "no_signal" in self.dropped:
            return "No event meets any condition in [signals]. Check the conditions against the log's values."
        if not self.events_kept:
            commonest = max(self.dropped, key=self.dropped.__getitem__)
            return f"Every event was dropped, mostly as {commonest}. See `gist-data preview`."
        if not self.signals["explicit_positive"] + self.signals["implicit_positive"]:
            return "No event is positive, so nobody has an interest. Check the positive conditions in [signals]."
        return None

    def warnings(self) -> list[str]:
        if self.join_rate and self.join_rate < 0.9:
            return [
                f"Only {self.join_rate:.1%} of the events join to an item; the rest are dropped. "
                "Check that the items cover the log, and that events.item and items.id hold the same ids.",
                *self.notes,
            ]
        return self.notes


def read_events(
    config: Config,
    files: list[File],
    items: pa.Table,
    opt_outs: OptOuts,
    workers: Workers,
    *,
    user_secret: str,
    with_examples: bool = False,
) -> LogSummary:
    shard_count = _shard_count(files)
    known_items = items.select(["item_key", "item_id", "is_private"]).append_column(
        "has_text", pc.is_valid(items["item_text"])
    )
    batches = [
        _Batch(
            config,
            workers.scratch,
            batch,
            f"{workers.folder}/split/{index}.arrow",
            shard_count,
            known_items,
            with_examples,
        )
        for index, batch in enumerate(_batches(files, config))
    ]
    try:
        empty_folder(f"{workers.folder}/split")
        splits = list(track(workers.map(_split_batch, batches), total=len(batches), label="Reading the log"))
        if len(orders := {split.time_format for split in splits} - {None, "iso"}) > 1:
            raise GistError(
                f"The log's files write times differently ({', '.join(sorted(map(str, orders)))}). "
                "Set events.time_format."
            )
        empty_folder(f"{workers.folder}/events")
        parts = [batch.output for batch, split in zip(batches, splits, strict=True) if split.has_rows]
        shards = [
            Shard(
                config.engine,
                workers.scratch,
                parts,
                shard,
                shard_count,
                workers.shard_path(shard),
                opt_outs,
                user_secret,
            )
            for shard in range(shard_count if parts else 0)
        ]
        cleaned = list(track(workers.map_shards(clean_shard, shards), total=len(shards), label="Cleaning shards"))
    finally:
        empty_folder(f"{workers.folder}/split")  # it holds raw user ids
    summary = _summarise([line for split in splits for line in split.malformed_lines], cleaned)
    summary.notes += [note for split in splits for note in split.notes]
    if config.events.exclude_users:
        summary.opt_outs = counts = opt_outs.count({found for shard in cleaned for found in shard.opted_out})
        if counts["matched"] < counts["listed"]:
            summary.notes.append(
                f"Of the {counts['listed']:,} ids in events.exclude_users, {counts['matched']:,} matched. Check that "
                "the others have no row in what was read, and that they are the same kind of id as events.user."
            )
    in_1970 = sum(shard.in_1970 for shard in cleaned)
    if in_1970 and str(summary.last_time) > "1980" and config.events.time_format in UNITS:
        message = (
            f"As {config.events.time_format}, {in_1970:,} of the log's times lie in 1970, and others up to "
            f"{str(summary.last_time)[:4]}. Its files use different units: remove events.time_format, and each "
            "number is read by its size."
        )
        if in_1970 > config.events.max_bad_share * summary.events_kept:
            raise GistError(message)
        summary.notes.append(message)
    summary.notes += [
        f"No event got signals.{signal}. Check its condition against the log's values, and against those before it."
        for signal, condition in config.signals
        if condition and summary.events_kept and not summary.signals[signal]
    ]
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


@dataclass(frozen=True)
class _Split:
    has_rows: bool = False
    time_format: str | None = None
    malformed_lines: Sequence[str] = ()
    notes: Sequence[str] = ()


def _split_batch(batch: _Batch) -> _Split:
    config = batch.config
    with scratch_database(config.engine, within=batch.scratch) as (database, scratch), reading("events"):
        wanted = wanted_columns(config)
        table = open_table(database, batch.files, config.events, section="events", wanted=wanted, scratch=scratch)
        if table is None:
            return _Split()
        time_format = map_log(table, config)
        table.forget_malformed_lines()
        database.put("known_items", batch.items)
        with database.stream(
            statement("sources/split_events"),
            shard_count=batch.shard_count,
            with_examples=batch.with_examples,
            has_times=bool(config.events.time),
        ) as rows:
            scatter(rows, batch.output, batch.shard_count)
        return _Split(True, time_format, table.malformed_lines(), table.notes)


def _summarise(malformed_lines: list[str], shards: list[Cleaned]) -> LogSummary:
    outcomes: Counter[str | None] = Counter({"malformed_row": len(malformed_lines)})
    examples = {"malformed_row": malformed_lines[0]} if malformed_lines else {}
    for reason, rows, example in (outcome for shard in shards for outcome in shard.outcomes):
        outcomes[reason] += rows
        if reason and example:
            examples[reason] = min(examples.get(reason, example), example)
    signals = {signal: sum(shard.signals[number] for shard in shards) for number, signal in enumerate(SIGNALS)}
    read, kept = outcomes.total(), sum(signals.values())
    joined = outcomes[None] + outcomes["private_item"] + outcomes["item_without_text"] + outcomes["no_signal"]
    outcomes["duplicate"] = outcomes[None] - kept
    if outcomes["duplicate"]:
        examples["duplicate"] = "the same user, item and time as another row"
    times = [time for shard in shards for time in shard.first_and_last if time is not None]
    return LogSummary(
        events_read=read,
        events_kept=kept,
        dropped=dict(sorted((reason, count) for reason, count in outcomes.items() if reason and count)),
        users=sum(shard.users for shard in shards),
        items=len(functools.reduce(np.union1d, (shard.item_keys for shard in shards), np.empty(0))),
        signals=signals,
        first_time=_iso(min(times)) if times else None,
        last_time=_iso(max(times)) if times else None,
        join_rate=joined / (joined + outcomes["unknown_item"]) if joined + outcomes["unknown_item"] else None,
        shards=len(shards),
        examples=examples,
    )


def _iso(microseconds: int) -> str:
    return (
        datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(microseconds=microseconds)
    ).isoformat()


def _shard_count(files: list[File]) -> int:
    def shards(file: File) -> float:
        is_plain_text = file.name.lower().endswith((".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".ndjson"))
        return file.size / (_TEXT_BYTES_A_SHARD if is_plain_text else _PACKED_BYTES_A_SHARD)

    return min(max(math.ceil(sum(map(shards, files))), 2), _MAX_SHARDS)


def _batches(files: list[File], config: Config) -> list[list[File]]:
    """Depends on sizes alone, so every engine reads alike. A user's query sees all the files at once."""
    batches: list[list[File]] = [[]]
    size = 0
    for file in files:
        if size > _BYTES_A_BATCH and not config.events.query:
            batches.append([])
            size = 0
        batches[-1].append(file)
        size += file.size
    return batches
