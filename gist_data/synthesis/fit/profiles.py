"""Each user as shares over categories and signals, so that a heavy user weighs as much as a light one."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import bdtrc

from gist_data.config import Config
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.evidence import SIGNALS, positives
from gist_data.synthesis.segments import assign_segments
from gist_data.synthesis.statistics import LIKED, SHUNNED, STRAY
from gist_data.synthesis.windows import panel_users, periods, require_a_cohort

_FOCUS_SIGNIFICANCE = 0.01
_FOCUS_LIFT = 2
_BACKGROUND_PASSES = 3
SAMPLED_USERS = 2_000
MAX_SAMPLED_EVENTS = 5_000


def make_profiles(warehouse: Warehouse, workers: Workers, config: Config, shards: range) -> dict[str, Any]:
    """Makes `profiles` and `participants`. Events count only in categories that have a pool."""
    by_shard = workers.query(
        "synthesis/profiles",
        shards,
        users=panel_users(warehouse, "is_eligible"),
        item_categories=warehouse.arrow("select item_key, category_id from item_categories"),
    )
    warehouse.rows(
        "create or replace table profiles as "
        "select * exclude (shard) from by_shard semi join item_pools using (period, category_id)",
        by_shard=by_shard,
    )
    warehouse.make("synthesis/participants", min_events=config.cohorts.min_events, periods=periods(config))
    segments = assign_segments(warehouse, config)
    counts = dict(warehouse.rows("select panel, count(*) from participants group by panel"))
    require_a_cohort(counts.get("member", 0), config)
    events = warehouse.value(
        f"select sum({' + '.join(SIGNALS)})::bigint "
        "from profiles join participants using (user_key) where panel = 'member'"
    )
    return {"members": counts["member"], "control": counts.get("control", 0), "member_events": events, **segments}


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


@dataclass(frozen=True)
class Profiles:
    """One entry a user and category, sorted by user. `user` and `category` index `user_keys` and `category_ids`."""

    user_keys: NDArray
    category_ids: NDArray
    user: NDArray
    category: NDArray
    counts: NDArray

    @cached_property
    def lengths(self) -> NDArray:
        return np.bincount(self.user, self.counts.sum(axis=1))

    @cached_property
    def shares(self) -> NDArray:
        return (self.counts / self.lengths[self.user, None]).astype(np.float32)

    @cached_property
    def roles(self) -> NDArray:
        """A category is a focus, liked or shunned, when it holds far more of a user's events than strays would."""
        liked = positives(self.counts)
        is_liked, is_shunned = self._stands_out(liked), self._stands_out(self.counts.sum(axis=1) - liked)
        usual_share = (np.bincount(self.user, liked) / self.lengths)[self.user]
        leans_positive = liked >= np.minimum(usual_share, 0.5) * self.counts.sum(axis=1)
        return np.select([is_liked & (leans_positive | ~is_shunned), is_shunned], [LIKED, SHUNNED], STRAY).astype(
            np.int8
        )

    @cached_property
    def cells(self) -> NDArray:
        """Role and category in one number."""
        return self.roles.astype(np.int32) * len(self.category_ids) + self.category

    def digest(self) -> str:
        hashed = hashlib.sha256()
        for array in (self.user_keys, self.category_ids, self.user, self.category, self.counts):
            hashed.update(np.ascontiguousarray(array).data)
        return hashed.hexdigest()

    def taste_matrix(self) -> sparse.csr_array:
        """One row a user: the roots of their positive and their negative shares, whose distance is Hellinger's."""
        liked = positives(self.shares)
        shape = (len(self.user_keys), len(self.category_ids))
        starts = np.searchsorted(self.user, np.arange(shape[0] + 1))
        halves = [liked, 0.5 * np.maximum(self.shares.sum(axis=1) - liked, 0)]  # likes say more than skips do
        return sparse.hstack(
            [sparse.csr_array((np.sqrt(half), self.category, starts), shape) for half in halves], format="csr"
        )

    def _stands_out(self, events: NDArray) -> NDArray:
        totals = np.bincount(self.user, events)[self.user]
        shares = events / np.maximum(totals, 1)
        stands_out = np.zeros(len(events), dtype=bool)
        for _ in range(_BACKGROUND_PASSES):  # each pass measures the background without the last one's foci
            background = np.bincount(self.category, np.where(stands_out, 0, shares), len(self.category_ids)) + 1e-3
            expected = (background / background.sum())[self.category]
            rows = np.flatnonzero((events >= 2) & (shares >= _FOCUS_LIFT * expected))
            stands_out[:] = False
            stands_out[rows] = bdtrc(events[rows] - 1, totals[rows].astype(int), expected[rows]) < _FOCUS_SIGNIFICANCE
        return stands_out


def member_segments(warehouse: Warehouse, *, condition: str = "true") -> NDArray:
    """In the order of `member_profiles`; '' where the config has no segments."""
    members = f"participants where panel = 'member' and {condition}"
    return warehouse.arrow(f"select coalesce(segment, '') from {members} order by user_key")[0].to_numpy()


def member_profiles(warehouse: Warehouse, period: int, *, condition: str = "true") -> Profiles:
    rows = warehouse.arrow(
        f"""
        select * from profiles
        where period = $period and user_key in (select user_key from participants where panel = 'member')
            and {condition}
        order by user_key, category_id
        """,
        period=period,
    )
    keys = rows["user_key"].to_numpy()
    opens_user = np.diff(keys, prepend=-1) != 0
    category_ids = warehouse.arrow("select distinct category_id from item_pools order by all")["category_id"].to_numpy()
    return Profiles(
        user_keys=keys[opens_user],
        category_ids=category_ids,
        user=(np.cumsum(opens_user) - 1).astype(np.int32),
        category=np.searchsorted(category_ids, rows["category_id"].to_numpy()).astype(np.int32),
        counts=np.column_stack([rows[signal].to_numpy() for signal in SIGNALS]),
    )
