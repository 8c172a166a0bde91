"""Chooses each user's window, and sets the control aside."""

import datetime
from functools import partial
from typing import Any

import pyarrow as pa

from gist_data.config import Config
from gist_data.display.progress import warn
from gist_data.engine.calendar import last_busy_day
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import MICROSECONDS_A_DAY, Warehouse
from gist_data.errors import GistError
from gist_data.synthesis.viewers import count_viewers

EPOCH = datetime.date(1970, 1, 1)
NOMINAL_START = datetime.date(2000, 1, 1)  # for windows that are not one span of the calendar
_KEY_RANGE = 1 << 60  # user keys are uniform below this
_LOGGED_SHARE = 0.9


def periods(config: Config) -> int:
    return 2 if config.window.next else 1


def choose_start(warehouse: Warehouse, workers: Workers, config: Config, shards: range) -> datetime.date | None:
    """The calendar window's first day."""
    if not config.events.time or config.window.align == "user":
        return None
    if config.window.start:
        return config.window.start
    days = workers.query(
        "synthesis/active_days", shards, first_key_after_control=_first_key_after(config.panels.control)
    )
    by_day = dict(warehouse.rows("select day_number, sum(users)::bigint from days group by all", days=days))
    last_day = last_busy_day(by_day, periods(config) * config.window.days)
    if later := [day for day in by_day if day > last_day + 1]:
        warn(
            f"The window ends on {EPOCH + datetime.timedelta(days=last_day)}, the log's last busy day. Fewer users "
            f"have events up to {EPOCH + datetime.timedelta(days=max(later))}. If you want those, set window.start."
        )
    return EPOCH + datetime.timedelta(days=last_day + 1 - periods(config) * config.window.days)


def shortfall(config: Config, start: datetime.date | None, first_time: str | None, last_time: str | None) -> str | None:
    """Says so when a log with these ends leaves much of the calendar window empty."""
    if not (start and first_time and last_time):
        return None
    first, last = (datetime.date.fromisoformat(time[:10]) for time in (first_time, last_time))
    days = periods(config) * config.window.days
    logged = max(min((last - start).days + 1, days) - max((first - start).days, 0), 0)
    if logged >= _LOGGED_SHARE * days:
        return None
    return (
        f"The log runs from {first} to {last}, and covers {logged} of the {days} days from {start}. "
        "Change the window's start or window.days, or wait for more of the log."
    )


def make_windows(
    warehouse: Warehouse, workers: Workers, config: Config, shards: range, start: datetime.date | None
) -> dict[str, Any]:
    """Makes `windows`, and `item_viewers` among the users outside the control."""
    length_us = config.window.days * MICROSECONDS_A_DAY
    name = "synthesis/busiest_windows" if config.events.time and not start else "synthesis/calendar_windows"
    start_us = ((start or EPOCH) - EPOCH).days * MICROSECONDS_A_DAY
    spans: dict[str, Any] = {"length_us": length_us, "last_us": length_us - 1, "last_of_next_us": 2 * length_us - 1}
    found = workers.query(name, shards, start_us=start_us, **spans)
    warehouse.make("synthesis/windows", found=found, length_us=length_us, periods=periods(config))
    items = warehouse.value("select count(*) from items")
    count = partial(count_viewers, items=items, first_key_after_control=_first_key_after(config.panels.control))
    warehouse.rows(
        "create or replace table item_viewers as select period, item_key, sum(viewers)::bigint as viewers, "
        "sum(all_viewers)::bigint as all_viewers, sum(say)::bigint as say from by_shard group by all",
        by_shard=workers.query(
            "synthesis/item_viewers", shards, users=warehouse.arrow("from windows"), then=count, items=items
        ),
    )
    [(users, events)] = warehouse.rows("select count(*), coalesce(sum(events + next_events), 0)::bigint from windows")
    return {"users": users, "events": events}


def make_panels(warehouse: Warehouse, config: Config) -> dict[str, Any]:
    warehouse.make(
        "synthesis/panels",
        first_key_after_control=_first_key_after(config.panels.control),
        min_events=config.cohorts.min_events,
    )
    eligible = dict(warehouse.rows("select panel, count(*) from panels where is_eligible group by panel"))
    return {panel: eligible.get(panel, 0) for panel in ("member", "control")}


def panel_users(warehouse: Warehouse, condition: str, **arguments: Any) -> pa.Table:
    """The rows of `panels` that a query of the shards should see."""
    return warehouse.arrow(
        f"select user_key, shard, start_us, cutoff_us, end_us from panels where {condition}", **arguments
    )


def require_a_cohort(members: int, config: Config) -> None:
    if members >= config.cohorts.min_users:
        return
    fixes = ["use a larger log", "lower cohorts.min_events"]
    if config.events.time and config.window.align == "calendar":
        fixes.append('choose another window.start, or set window.align = "user" for a sparse log')
    raise GistError(
        f"Too few users for one cohort: it needs {config.cohorts.min_users}, and {members} outside the control "
        f"have {config.cohorts.min_events} events or more in {'both windows' if config.window.next else 'the window'}. "
        f"To get more, {'; '.join(fixes)}."
    )


def _first_key_after(share: float) -> int:
    return int(share * _KEY_RANGE)
