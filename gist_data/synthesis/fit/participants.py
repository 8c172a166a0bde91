"""Who is profiled, their events by category, and the bounded samples of their events."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gist_data.config import Config
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.evidence import SIGNALS
from gist_data.synthesis.fit.profiles import MAX_SAMPLED_EVENTS
from gist_data.synthesis.segments import assign_segments
from gist_data.synthesis.viewers import count_cells
from gist_data.synthesis.windows import panel_users, periods, require_a_cohort

SAMPLED_USERS = 2_000
_SAMPLE_RANGE = 1_000_000_007  # a key's remainder by this is independent of the panel
_MEMBERS_ALWAYS_USED, _MOST_GROWTH = 80_000, 1.6


def profiled_share(eligible_members: int, config: Config) -> float:
    """Cohorts grow to keep within max_histories, but only so far. Beyond that, members are sampled."""
    cohorts = config.cohorts
    if not cohorts.max_histories:
        return 1
    enough = max(_MEMBERS_ALWAYS_USED, _MOST_GROWTH * cohorts.min_users * cohorts.max_histories / cohorts.histories)
    return min(enough / eligible_members, 1)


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
    by_shard = workers.query(
        "synthesis/profiles",
        shards,
        users=panel_users(warehouse, f"is_eligible and user_key % {_SAMPLE_RANGE} < {round(share * _SAMPLE_RANGE)}"),
        then=partial(_count_cells, slots=slots),
        slots=len(slots),
        item_slots=warehouse.arrow(
            "select item_key * 2 + period as item_and_period, slot from item_categories join slots using (category_id)",
            slots=slots,
        ),
    )
    warehouse.make(
        "synthesis/participants", by_shard=by_shard, min_events=config.cohorts.min_events, periods=periods(config)
    )
    segments = assign_segments(warehouse, config)
    counts = dict(warehouse.rows("select panel, count(*) from participants group by panel"))
    require_a_cohort(counts.get("member", 0), config)
    # A user's rows lie together and in order already, so sorting by user alone will do.
    members = warehouse.arrow("select user_key from participants where panel = 'member'")["user_key"]
    by_shard = by_shard.drop_columns("shard").filter(pc.is_in(by_shard["user_key"], members))
    warehouse.put("profiles", by_shard.take(np.argsort(by_shard["user_key"].to_numpy(), kind="stable")))
    events = sum(pc.sum(by_shard[signal]).as_py() for signal in SIGNALS)
    return {
        "members": counts["member"],
        "control": counts.get("control", 0),
        "member_events": events,
        "share": share,
        **segments,
    }


def _count_cells(rows: pa.Table, users: pa.Table, *, slots: pa.Table) -> pa.Table:
    """One row a user, period and category, with their events for each signal."""
    cells, events = count_cells(rows)
    entries, signal = cells >> 2, cells & 3
    opens_entry = np.diff(entries, prepend=-1) != 0
    counts = np.zeros((len(SIGNALS), opens_entry.sum()), dtype=np.int32)
    counts[signal, np.cumsum(opens_entry) - 1] = events
    user, slot = np.divmod(entries[opens_entry], len(slots))
    keys = {
        "user_key": users["user_key"].take(user),
        **{name: slots[name].take(slot) for name in ("period", "category_id")},
    }
    return pa.table(keys | dict(zip(SIGNALS, counts, strict=True)))


def make_samples(warehouse: Warehouse, workers: Workers, shards: range) -> None:
    """Bounded, keyed samples: `sampled_events` of whole cohorts and of the control, and `light_events` of the rest."""
    users = panel_users(
        warehouse,
        """
        user_key in (select user_key from participants where panel = 'control' and sample_rank <= $size)
        or user_key in (select user_key from cohorts where cohort < $cohorts)
        """,
        size=SAMPLED_USERS,
        cohorts=warehouse.value(
            f"select greatest({SAMPLED_USERS} * count(distinct cohort) // count(*), 1) from cohorts"
        ),
    )
    warehouse.rows(
        """
        create or replace table sampled_events as
        select user_key, panel, period, item_key, category_id, is_sure, time_us, signal
        from by_shard join participants using (user_key) join item_categories using (item_key)
        semi join item_pools using (period, category_id)
        """,
        by_shard=workers.query("synthesis/sampled_events", shards, users=users, max_events=MAX_SAMPLED_EVENTS),
    )
    light_users = warehouse.arrow(statement("synthesis/light_users"), size=SAMPLED_USERS)
    warehouse.rows(
        """
        create or replace table light_events as
        select panel, sample_rank, period, item_key, category_id, is_sure, signal
        from by_shard join light_users using (user_key) join item_categories using (item_key)
        semi join item_pools using (period, category_id)
        """,
        light_users=light_users,
        by_shard=workers.query("synthesis/sampled_events", shards, users=light_users, max_events=MAX_SAMPLED_EVENTS),
    )
