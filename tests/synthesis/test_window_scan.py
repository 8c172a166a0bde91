"""The reads of a shard, against the same sums in plain SQL."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from gist_data.config import Engine
from gist_data.engine import shard_files
from gist_data.engine.bounded import bounded_events
from gist_data.engine.shard_files import write_shard
from gist_data.engine.shards import Workers
from gist_data.storage.files import digest
from gist_data.synthesis.window_scan import WindowScan

START, LENGTH, ITEMS, CONTROL = 1_772_323_200_000_000, 86_400_000_000, 40, 1 << 58


@pytest.fixture(params=range(3))
def shard(request, tmp_path, monkeypatch):
    """Many small groups, users with no event, one heavy user, and events on both sides of the windows' edges."""
    monkeypatch.setattr(shard_files, "_ROWS_A_GROUP", 200)
    rng = np.random.default_rng(request.param)
    keys, user = rng.integers(1 << 60, size=300), (250 * rng.random(5_000) ** 4).astype(int)
    times = START + LENGTH // 4 * rng.integers(-2, 11, len(user)) + rng.choice([-1, 0, 10**9], len(user))
    items, signals = rng.integers(ITEMS, size=len(user), dtype=np.int32), rng.integers(4, size=len(user), dtype=np.int8)
    events = pa.table({"user_key": keys[user], "item_key": items, "time_us": times, "signal": signals})
    workers = Workers(Engine(), str(tmp_path))
    (tmp_path / "events").mkdir()
    write_shard(workers.shard_path(0), keys, user, events)
    database = duckdb.connect()
    database.register("events", events)
    return workers, database


def scan(workers, database, start, periods):
    scanner = WindowScan(
        start_us=start,
        length_us=LENGTH,
        periods=periods,
        items=ITEMS,
        first_key_after_control=CONTROL,
        engine=Engine(),
        scratch=None,
    )
    users, totals = scanner(workers.shard_path(0))
    database.register("users", users)
    database.sql(
        "create view inside as select events.*, (time_us >= cutoff_us)::int as period "
        "from events join users using (user_key) where time_us >= start_us and time_us < end_us"
    )
    return users, totals


@pytest.mark.parametrize(("start", "periods"), [(START, 1), (START, 2), (None, 2)])
def test_one_read_gives_the_windows_the_viewers_and_the_digests_that_stored_fits_hold(shard, start, periods):
    workers, database = shard
    _, totals = scan(workers, database, start, periods)

    def rows(query):
        return database.sql(f"from ({query}) order by all").fetchall()

    busiest = f"""select user_key, time_us as start_us from events as first
        qualify 1 = row_number() over (partition by user_key order by (
            select count(*) from events
            where user_key = first.user_key and time_us - first.time_us between 0 and {LENGTH - 1}
        ) desc, time_us desc)"""
    starts = f"select distinct user_key, {start} as start_us from events" if start else busiest
    assert rows("select user_key, start_us, events, next_events from users") == rows(
        f"select user_key, start_us, count_if(time_us < start_us + {LENGTH}), count_if(time_us >= start_us + {LENGTH}) "
        f"from events join ({starts}) using (user_key) "
        f"where time_us - start_us between 0 and {periods * LENGTH - 1} group by all"
    )
    database.register("item_viewers", totals.item_viewers(ITEMS))
    assert rows("select period, item_key, viewers, all_viewers from item_viewers") == rows(
        f"select period, item_key, count(distinct user_key) filter (user_key >= {CONTROL}), count(distinct user_key) "
        "from inside group by all"
    )
    number = (
        "(user_key % 2147483647 * 1103515245 + time_us % 2147483629 * 1664525 "
        "+ (item_key::bigint * 4 + signal) * 69069) % 2147483587"
    )
    sums = rows(f"select user_key >= {CONTROL}, count(*), sum(({number}) * ({number})) from inside group by all")
    assert totals.digests() == {("control", "member")[is_member]: digest(figures) for is_member, *figures in sums}


def test_a_sample_holds_its_users_events_and_thins_only_those_past_the_limit(shard):
    workers, database = shard
    users, _ = scan(workers, database, START, 2)
    sampled = users.sort_by([("events", "descending")]).take(list(range(0, len(users), 7)))
    sampled = sampled.append_column("shard", pa.repeat(0, len(sampled)))
    database.register("sampled", sampled)
    database.register("found", bounded_events(workers, sampled, [0], most=50))
    expected = """select user_key, period, item_key, time_us from inside semi join sampled using (user_key)
        qualify 50 >= row_number() over (
            partition by user_key, period order by (time_us // 1000 + item_key) % 100003, time_us, item_key
        ) order by all"""
    assert sampled["events"][0].as_py() > 50
    assert database.sql("select * exclude (signal) from found order by all").fetchall() == (
        database.sql(expected).fetchall()
    )
