"""Turns one shard's rows into events: with keyed numbers for user ids, and with each view's final state."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gist_data.config import Engine
from gist_data.config.sources import Events
from gist_data.engine.shard_files import write_shard
from gist_data.engine.shuffle import gather
from gist_data.engine.warehouse import MICROSECONDS_A_DAY, Warehouse, scratch_database, statement
from gist_data.evidence import SIGNALS
from gist_data.sources.meaning.crowds import BUSIEST_NEEDED
from gist_data.sources.meaning.views import RowsOfOneView, final_events
from gist_data.sources.opt_outs import OptOuts, loose_ids

_SAMPLED_ROWS = 50_000  # in all shards together


@dataclass(frozen=True)
class Shard:
    engine: Engine
    settings: Events
    has_actions: bool
    scratch: Path | None
    parts: list[str]
    number: int
    count: int
    output: str
    max_rows_per_user: int | None
    until_us: int | None
    opt_outs: OptOuts = field(repr=False)
    user_secret: str = field(repr=False)


@dataclass(frozen=True)
class Cleaned:
    dropped: Counter[str]
    examples: dict[str, str] = field(repr=False)
    opted_out: list[str] = field(repr=False)  # their loose ids
    busiest: dict[str, int] = field(repr=False)  # rows, by user id
    one_view: RowsOfOneView
    users: int
    item_keys: NDArray
    signals: list[int]
    first_and_last: list[int | None]
    in_1970: int  # where a time in seconds lands when it is read as milliseconds


def clean_shard(shard: Shard) -> Cleaned:
    rows = gather(shard.parts, shard.number, shard.count)
    dropped = Counter[str]({"excluded_user": len(rows)})
    rows, opted_out = _without_opt_outs(rows, shard.opt_outs)
    dropped["excluded_user"] -= len(rows)
    with scratch_database(shard.engine, within=shard.scratch) as (database, _):
        rows, reasons = _without_dropped_rows(database, rows)
        dropped.update({reason: count for reason, count, _ in reasons if reason != "no_signal"})

        ids = pc.dictionary_encode(rows["user_id"]).combine_chunks()
        row_counts = np.bincount(ids.indices)
        busiest = {ids.dictionary[n].as_py(): int(row_counts[n]) for n in np.argsort(row_counts)[-BUSIEST_NEEDED:]}
        keys = _user_keys(database, ids.dictionary, shard.user_secret)
        rows = rows.set_column(0, "user_number", ids.indices).combine_chunks()  # a position in `keys`
        if shard.max_rows_per_user:
            is_a_crowd = row_counts > shard.max_rows_per_user
            if is_a_crowd.any():
                dropped["not_a_user"] = int(row_counts[is_a_crowd].sum())
                rows = rows.filter(~is_a_crowd[ids.indices])
        numbered = rows
        if not shard.settings.time:
            rows = rows.set_column(2, "time_us", pa.nulls(len(rows), pa.int64()))
        one_view = _rows_of_one_view(database, rows, keys, shard)
        events, merged = final_events(database, rows, shard.settings, shard.until_us)
        times = events["time_us"]
        if not shard.settings.time:
            events = database.arrow(statement("sources/places"), events=events, numbered=numbered)
    user = events["user_number"].to_numpy()
    write_shard(shard.output, keys, user, events)
    return Cleaned(
        dropped=dropped + merged,
        examples={reason: example for reason, _, example in reasons if example},
        opted_out=opted_out,
        busiest=busiest,
        one_view=one_view,
        users=np.count_nonzero(np.bincount(user)).item(),
        item_keys=np.flatnonzero(np.bincount(events["item_key"])),
        signals=np.bincount(events["signal"], minlength=len(SIGNALS)).tolist(),
        first_and_last=list(pc.min_max(times).as_py().values()),
        in_1970=pc.sum(pc.less(times, 365 * MICROSECONDS_A_DAY), min_count=0).as_py(),
    )


def _without_dropped_rows(database: Warehouse, rows: pa.Table) -> tuple[pa.Table, list[tuple[str, int, str | None]]]:
    """Also returns each reason for dropping a row, with its count and an example.

    A row with no signal stays for now, since it may end a view or take another back.
    """
    kept = rows.select(["user_id", "item_key", "time_us", "signal", "undo_action"])
    if rows["drop_reason"].null_count == len(rows):
        return kept, []
    reasons = database.rows(statement("sources/drop_reasons"), split_events=rows.select(["drop_reason", "example"]))
    return kept.filter(pc.equal(rows["drop_reason"], "no_signal").fill_null(True)), reasons


def _without_opt_outs(rows: pa.Table, opt_outs: OptOuts) -> tuple[pa.Table, list[str]]:
    """Returns the rows of the users who did not opt out, and the loose ids of those who did."""
    if not len(opt_outs.cells):
        return rows, []
    users = pc.unique(rows["user_id"])
    leaving = users.filter(opt_outs.names(users))
    return rows.filter(pc.invert(pc.is_in(rows["user_id"], leaving))), loose_ids(leaving).to_pylist()


def _user_keys(database: Warehouse, user_ids: pa.Array, secret: str) -> NDArray:
    database.rows(statement("sources/user_key"))
    users = pa.table({"user_id": user_ids, "place": pa.arange(0, len(user_ids))})
    keys = database.arrow("select user_key($secret, user_id) from users order by place", users=users, secret=secret)
    return keys[0].to_numpy()


def _rows_of_one_view(database: Warehouse, rows: pa.Table, keys: NDArray, shard: Shard) -> RowsOfOneView:
    """Counts the rows that continue a view.

    The sample is taken by user and item, so that a view's rows stay together.
    """
    one_in = len(rows) * shard.count // _SAMPLED_ROWS
    if one_in > 1:
        remainders = (keys % one_in).astype(np.int32)[rows["user_number"].to_numpy()]
        rows = rows.filter((remainders + rows["item_key"].to_numpy()) % one_in == 0)
    named = rows.rename_columns({"user_number": "user_id", "item_key": "item_id"})
    return RowsOfOneView.count(database, named, has_actions=shard.has_actions)
