"""Who is profiled, their events by category, and the bounded samples of their events."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gist_data.config import Config
from gist_data.display.progress import warn
from gist_data.engine.bounded import bounded_events
from gist_data.engine.shard_files import SAMPLE_RANGE
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.evidence import SIGNALS
from gist_data.synthesis.model import OTHER
from gist_data.synthesis.viewers import count_cells
from gist_data.synthesis.windows import panel_users, periods, require_a_cohort

SAMPLED_USERS = 2_000
MAX_SAMPLED_EVENTS = 5_000


def make_profiles(
    warehouse: Warehouse, workers: Workers, config: Config, shards: range, *, share: float
) -> dict[str, Any]:
    """Makes `participants`, and the members' `profiles`. Events count only in categories that have a pool.

    A user's key alone decides whether they are among the `share` that is profiled, in the control too.
    """
    slots = warehouse.arrow(
        "select *, row_number() over (order by period, category_id) - 1 as slot "
        "from (select distinct period, category_id from item_pools) order by slot"
    )
    item_slots = warehouse.frame(
        "select item_key, period, slot from item_categories join slots using (category_id)", slots=slots
    )
    slot_of = np.full((2, warehouse.value("select count(*) from items")), -1, dtype=np.int32)
    slot_of[item_slots["period"], item_slots["item_key"]] = item_slots["slot"]
    users = panel_users(warehouse, f"is_eligible and user_key % {SAMPLE_RANGE} < {round(share * SAMPLE_RANGE)}")
    by_shard = workers.read_windows(
        users, shards, partial(_count_cells, slots=slots, slot_of=slot_of), label="Profiles"
    )
    warehouse.make(
        "synthesis/participants", by_shard=by_shard, min_events=config.cohorts.min_events, periods=periods(config)
    )
    if config.users:
        _warn_of_empty_segments(warehouse, config.users.segments or [])
    counts = dict(warehouse.rows("select panel, count(*) from participants group by panel"))
    require_a_cohort(counts.get("member", 0), config)
    members = warehouse.arrow("select user_key from participants where panel = 'member'")["user_key"]
    by_shard = by_shard.filter(pc.is_in(by_shard["user_key"], members))
    warehouse.put("profiles", by_shard)
    events = sum(pc.sum(by_shard[signal]).as_py() for signal in SIGNALS)
    return {"members": counts["member"], "control": counts.get("control", 0), "member_events": events, "share": share}


def _warn_of_empty_segments(warehouse: Warehouse, listed: list[str]) -> None:
    rows = warehouse.rows("select distinct segment from participants where panel = 'member'")
    with_members = {name for (name,) in rows}
    empty = [name for name in listed if name.strip() not in with_members and name.casefold() != OTHER]
    if with_members == {""}:
        warn("No member has a segment. Check that users.id holds the log's user ids, and any names in users.segments.")
    elif empty:
        warn(f"No member is in {', '.join(empty)}, of users.segments. Check the spelling.")


def _count_cells(rows: pa.Table, users: pa.Table, *, slots: pa.Table, slot_of: NDArray) -> pa.Table:
    """Returns one row for each user, period and category, with the number of events of each signal.

    A slot is a period and a category with a pool. `slot_of` is by period and item, and -1 where there is none.
    """
    user, period, item, signal = (rows[name].to_numpy() for name in ("user_row", "period", "item_key", "signal"))
    slot = slot_of[period, item]
    cells, events = count_cells(((user * len(slots) + slot) * len(SIGNALS) + signal)[slot >= 0])
    entries, signal = cells >> 2, cells & 3  # a cell's two lowest bits hold the signal
    opens_entry = np.diff(entries, prepend=-1) != 0
    counts = np.zeros((len(SIGNALS), opens_entry.sum()), dtype=np.int32)
    counts[signal, np.cumsum(opens_entry) - 1] = events
    user, slot = np.divmod(entries[opens_entry], len(slots))
    keys = {
        "user_key": users["user_key"].take(user),
        "period": slots["period"].take(slot),
        "category_id": slots["category_id"].take(slot),
    }
    return pa.table(keys | dict(zip(SIGNALS, counts, strict=True)))


def make_samples(
    warehouse: Warehouse, workers: Workers, shards: range, *, share: float, sequence_share: float
) -> pa.Table:
    """Makes `sampled_users` and their `sampled_events`, which the audits compare with.

    Returns the events, in order, of the members whose key puts them in the `sequence_share`. One read serves both.
    """
    warehouse.make(
        "synthesis/sampled_users",
        size=SAMPLED_USERS,
        sample_range=SAMPLE_RANGE,
        profiled_below=round(share * SAMPLE_RANGE),
    )
    sequenced = warehouse.arrow(
        "select user_key from participants where panel = 'member' and user_key % $range < $below",
        range=SAMPLE_RANGE,
        below=round(sequence_share * SAMPLE_RANGE),
    )
    is_sampled = "user_key in (select user_key from sampled_users)"
    users = panel_users(warehouse, f"{is_sampled} or user_key in (from sequenced)", sequenced=sequenced)
    events = bounded_events(workers, users, shards, most=MAX_SAMPLED_EVENTS)
    warehouse.rows(
        f"create or replace table sampled_events as select * from some_events where {is_sampled}",
        some_events=events,
    )
    return warehouse.arrow(statement("synthesis/member_sequences"), some_events=events, sequenced=sequenced)
