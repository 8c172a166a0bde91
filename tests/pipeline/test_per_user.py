"""Which SQL is taken to read each user's rows apart, held against what it really does."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from gist_data.pipeline.per_user import crosses_users

APART = [
    "from source where ms > 3 and item in (1, 2, 3, 4)",
    "select * replace (ms / 1000 as ms), case when ms > 5 then 'long' end as kind from source order by ms",
    "select UID, unnest([item, item + 1]) as item, list_transform([ms], lambda own: own::double + 1) as ms from source",
    "select uid, entry from source, unnest([item, ms]) as entries(entry)",
    "select uid, item, max(ms) as ms from source group by uid, item having count(*) > 0",
    "select uid, item, geomean(ms + 1) from source group by all",
    "from source qualify ms >= avg(ms) over (partition by uid)",
    "with long as (from source where ms > 2) select distinct on (uid, item) * from long order by uid, item, ms",
    "select uid, item from source where ms > 5 union all select uid, item + 1 from source",
    "select distinct uid, item from (select * from source) as inner_rows",
]
ACROSS = [
    "from source where ms >= (select avg(ms) from source)",
    "from source where item in (select item from source group by item having count(*) < 25)",
    "from source qualify ms >= avg(ms) over ()",
    "from source qualify count(*) over (partition by item) < 25",
    "from source order by ms desc, uid, item limit 20",
    "select source.* from source join (select item, max(ms) as ms from source group by item) using (item, ms)",
    "select arg_max(uid, (ms, uid)) as uid, item from source group by item",
    "select distinct on (item) * from source order by item, ms desc, uid",
    "with mean as (select avg(ms) as usual from source) select source.* from source, mean where ms > usual",
    "from (select * replace (item as uid), uid as who from source) qualify ms = max(ms) over (partition by uid)",
    "select * exclude (uid), uid as who from (select uid as who, item as uid, ms from source) "
    "qualify ms = max(ms) over (partition by uid)",
    "select who as uid, ms from source as renamed(who, uid, ms) qualify ms = max(ms) over (partition by uid)",
    "select unnest(list(uid)) as uid, wavg(ms, 1) from source",
    "select uid, sum(sum(ms)) over () from source group by uid",
]


def depends_on_others(query):
    """Whether one more user changes the rows that the others give."""
    rng = np.random.default_rng(0)
    others = pd.DataFrame(
        {"uid": rng.integers(100, 110, 100), "item": rng.integers(5, size=100), "ms": rng.integers(10, size=100)}
    )
    heavy = pd.DataFrame({"uid": 999, "item": np.arange(50) % 5, "ms": 1_000})
    database = duckdb.connect()
    results = []
    for rows in (others, pd.concat([others, heavy])):
        database.register("source", rows)
        results.append(sorted(str(row) for row in database.sql(query).fetchall() if 999 not in row))
    return results[0] != results[1]


@pytest.mark.parametrize("query", APART)
def test_work_within_a_users_rows_is_accepted(query):
    assert (crosses_users(query, "uid"), depends_on_others(query)) == (None, False)


@pytest.mark.parametrize("query", ACROSS)
def test_whatever_lets_one_user_change_anothers_rows_is_refused(query):
    assert depends_on_others(query)
    assert crosses_users(query, "uid")


@pytest.mark.parametrize(
    "query",
    [
        "from source using sample 10",
        "from source tablesample 10%",
        "from source where random() < 0.5",
        "select uid, sum(ms) from source group by rollup (uid)",
        "select uid from source except select item from source",
        "pivot source on item using sum(ms)",
        "from query('from source limit 5')",
        "from source where our_own_function(ms)",
        "select top 5 * from source",
    ],
)
def test_what_cannot_be_shown_to_keep_users_apart_is_refused(query):
    assert crosses_users(query, "uid")
