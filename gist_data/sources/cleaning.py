"""Turns one shard's rows into events: with keyed numbers for user ids, and with duplicates merged."""

from dataclasses import dataclass, field
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gist_data.config import Engine
from gist_data.engine.shuffle import gather
from gist_data.engine.warehouse import MICROSECONDS_A_DAY, scratch_database, statement
from gist_data.evidence import SIGNALS
from gist_data.sources.opt_outs import OptOuts, loose_ids

_ODD = 0x61C8864680B583EB  # spreads an item's number over 64 bits


@dataclass(frozen=True)
class Shard:
    engine: Engine
    scratch: Path | None
    parts: list[str]
    number: int
    count: int
    output: str
    opt_outs: OptOuts = field(repr=False)
    user_secret: str = field(repr=False)


@dataclass(frozen=True)
class Cleaned:
    outcomes: list[tuple[str | None, int, str | None]]  # drop reason, rows, example
    opted_out: list[str] = field(repr=False)  # their loose ids
    users: int
    item_keys: NDArray
    signals: list[int]
    first_and_last: list[int | None]
    in_1970: int  # where a time in seconds lands when it is read as milliseconds


def clean_shard(shard: Shard) -> Cleaned:
    rows = gather(shard.parts, shard.number, shard.count)
    rows, opted_out, rows_opted_out = _without_opt_outs(rows, shard.opt_outs)
    with scratch_database(shard.engine, within=shard.scratch) as (database, _):
        outcomes = database.rows(
            statement("sources/drop_reasons"), split_events=rows.select(["drop_reason", "example"])
        )
        events = rows.select(["user_id", "item_key", "time_us", "signal"])
        if rows["drop_reason"].null_count < len(rows):
            events = events.filter(rows["drop_reason"].is_null())
        ids = pc.dictionary_encode(events["user_id"]).combine_chunks()
        database.rows(statement("sources/user_key"))
        keys = database.arrow(
            "select user_key($secret, user_id) from users order by place",
            users=pa.table({"user_id": ids.dictionary, "place": pa.arange(0, len(ids.dictionary))}),
            secret=shard.user_secret,
        )
        events = events.set_column(0, "user_key", keys[0].take(ids.indices)).combine_chunks()
        del rows
        if (may_repeat := _may_repeat(events)).any():
            merged = database.arrow(statement("sources/events"), repeats=events.filter(may_repeat))
            events = pa.concat_tables([events.filter(~may_repeat), merged.cast(events.schema)])
    filesystem, path = fsspec.url_to_fs(shard.output)
    with filesystem.open(path, "wb") as file:
        pq.write_table(events, file, 250_000, use_dictionary=False, compression="none", write_statistics=False)
    times = events["time_us"].drop_null().to_numpy()
    return Cleaned(
        outcomes=[*outcomes, ("excluded_user", rows_opted_out, "a user in events.exclude_users")]
        if opted_out
        else outcomes,
        opted_out=opted_out,
        users=len(keys),
        item_keys=np.flatnonzero(np.bincount(events["item_key"])),
        signals=np.bincount(events["signal"], minlength=len(SIGNALS)).tolist(),
        first_and_last=list(pc.min_max(events["time_us"]).as_py().values()),
        in_1970=int(np.count_nonzero((times > 0) & (times < 365 * MICROSECONDS_A_DAY))),
    )


def _without_opt_outs(rows: pa.Table, opt_outs: OptOuts) -> tuple[pa.Table, list[str], int]:
    """The other users' rows, the loose ids that matched, and how many rows they had."""
    if not len(opt_outs.cells):
        return rows, [], 0
    users = pc.unique(rows["user_id"])
    leaving = users.filter(opt_outs.names(users))
    others = rows.filter(pc.invert(pc.is_in(rows["user_id"], leaving)))
    return others, loose_ids(leaving).to_pylist(), len(rows) - len(others)


def _may_repeat(events: pa.Table) -> NDArray:
    """The few rows whose hash another has. Grouping all rows would take longer than reading the log."""
    user, item, time = (
        events[name].fill_null(0).to_numpy().astype(np.int64, copy=False)
        for name in ("user_key", "item_key", "time_us")
    )
    hashes = user + _ODD * item + time
    ordered = np.sort(hashes)
    return pd.Index(hashes).isin(ordered[1:][ordered[1:] == ordered[:-1]])
