"""Reads the control users' own events from the log."""

from dataclasses import dataclass

import pandas as pd

from gist_data.engine.bounded import bounded_events
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.storage.keys import Key

MOST_USERS = 5_000  # unless -n asks for more
MOST_MEMBERS = 20_000
MOST_EVENTS = 10_000  # of one user. More are thinned, as a bot's.


@dataclass(frozen=True)
class Control:
    users: pd.DataFrame  # `user_key`, `user_id`, `is_control` and `segment`
    events: pd.DataFrame  # `user_key`, `period`, `item_key`, `time_us` and `signal`, in each user's true order
    present: frozenset[str]  # the ids of all control users in the window, also those who are not asked about


def read_control(
    warehouse: Warehouse, workers: Workers, shards: range, key: Key, *, n: int | None, with_members: bool
) -> Control:
    """Users are taken in the order of their keyed numbers, which is a fair sample that one departure hardly changes."""
    users = warehouse.arrow(
        "select user_key, shard, start_us, cutoff_us, end_us, segment, panel = 'control' as is_control "
        "from panels left join user_segments using (user_key) where is_eligible "
        "qualify row_number() over (partition by panel order by user_key) <= if(is_control, $users, $members)",
        users=max(n or 0, MOST_USERS),
        members=MOST_MEMBERS if with_members else 0,
    )
    chosen = users.select(["user_key", "is_control", "segment"]).to_pandas().sort_values("user_key")
    if not chosen["is_control"].any():
        raise GistError("No control user has enough events in the release's window. Check that the log still holds it.")
    events = bounded_events(workers, users, shards, most=MOST_EVENTS).to_pandas()
    everyone = warehouse.arrow("select user_key from panels where panel = 'control'")["user_key"].to_pylist()
    return Control(
        users=chosen.assign(user_id=[_history_id(key, number) for number in chosen["user_key"].tolist()]),
        events=events.sort_values(["user_key", "time_us", "item_key", "signal"], ignore_index=True),
        present=frozenset(_history_id(key, number) for number in everyone),
    )


def _history_id(key: Key, user_key: int) -> str:
    """It may end up in a pull request, so it is not even the keyed number."""
    return "r" + key.derive("real history", str(user_key))[:12]
