"""Chooses each user's window, and sets the control aside."""

import datetime
import math
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from gist_data.config import Config
from gist_data.display.progress import warn
from gist_data.engine.calendar import last_busy_day
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import MICROSECONDS_A_DAY, Warehouse
from gist_data.errors import GistError
from gist_data.storage.files import digest
from gist_data.synthesis.viewers import count_viewers

EPOCH = datetime.date(1970, 1, 1)
NOMINAL_START = datetime.date(2000, 1, 1)  # for windows that are not one span of the calendar
FEWEST_MEMBERS = 80  # for the privacy audit to decide
_KEY_RANGE = 1 << 60  # user keys are uniform below this
_OF_A_USUAL_DAY, _LONGEST_WEEKEND = 0.05, 2


def periods(config: Config) -> int:
    return 2 if config.window.next else 1


def users_by_day(warehouse: Warehouse, workers: Workers, config: Config, shards: range) -> dict[int, int]:
    """Of those outside the control. It is empty where the window is no span of the calendar."""
    if not config.events.time or config.window.align == "user":
        return {}
    days = workers.query(
        "synthesis/active_days", shards, first_key_after_control=_first_key_after(config.panels.control)
    )
    return dict(warehouse.rows("select day_number, sum(users)::bigint from days group by all", days=days))


def choose_start(by_day: dict[int, int], config: Config) -> datetime.date | None:
    """The calendar window's first day."""
    if not config.events.time or config.window.align == "user":
        return None
    if config.window.start:
        return config.window.start
    last_day = last_busy_day(by_day, periods(config) * config.window.days)
    if later := [day for day in by_day if day > last_day + 1]:
        warn(
            f"The window ends on {EPOCH + datetime.timedelta(days=last_day)}, the log's last busy day. Fewer users "
            f"have events up to {EPOCH + datetime.timedelta(days=max(later))}. If you want those, set window.start."
        )
    return EPOCH + datetime.timedelta(days=last_day + 1 - periods(config) * config.window.days)


def logged_share(by_day: dict[int, int], config: Config, start: datetime.date | None) -> float:
    """Of the window's days. A day with a few stray events is not logged, and a quiet weekend is no gap."""
    if not (start and by_day):
        return 1
    first, days = (start - EPOCH).days, periods(config) * config.window.days
    users = np.array([by_day.get(day, 0) for day in range(first, first + days)])
    if not users.any():
        return 0
    logged = np.flatnonzero(users >= _OF_A_USUAL_DAY * np.quantile(users, 0.5, weights=users, method="inverted_cdf"))
    gaps = np.diff([-1, *logged, days]) - 1
    return 1 - int(gaps[gaps > _LONGEST_WEEKEND].sum()) / days


def shortfall(by_day: dict[int, int], config: Config, start: datetime.date | None) -> str | None:
    """Why no release should be built from a log that leaves this much of the window empty, if it does."""
    share, days = logged_share(by_day, config, start), periods(config) * config.window.days
    if share and share >= config.window.min_logged_share:
        return None
    first, last = (EPOCH + datetime.timedelta(days=day) for day in (min(by_day), max(by_day)))
    accept = f" To accept it, set window.min_logged_share = {math.floor(100 * share) / 100:g}." if share else ""
    return (
        f"The log runs from {first} to {last}, and covers {round(share * days)} of the {days} days from {start}. "
        f"Change the window's start or window.days, or wait for more of the log.{accept}"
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


def window_digests(warehouse: Warehouse, workers: Workers, config: Config, shards: range) -> dict[str, str]:
    """Of each panel's events in the window, however the log's files hold them."""
    rows = workers.query(
        "synthesis/window_digest",
        shards,
        users=panel_users(warehouse, "true"),
        first_key_after_control=_first_key_after(config.panels.control),
    ).to_pylist()
    return {
        panel: digest(
            [sum(int(row[name]) for row in rows if row["is_member"] == is_member) for name in ("events", "checksum")]
        )
        for panel, is_member in (("member", True), ("control", False))
    }


def panel_users(warehouse: Warehouse, condition: str, **arguments: Any) -> pa.Table:
    """The rows of `panels` that a query of the shards should see."""
    return warehouse.arrow(
        f"select user_key, shard, start_us, cutoff_us, end_us from panels where {condition}", **arguments
    )


def require_a_cohort(members: int, config: Config) -> None:
    if members < config.cohorts.min_users:
        raise too_few_users("it cannot fill one cohort", members, FEWEST_MEMBERS, config)


def too_few_users(cause: str, members: int, needed: float, config: Config) -> GistError:
    """`members` and `needed` count the eligible users outside the control."""
    fixes = ["use a larger log", "lower cohorts.min_events"]
    if config.events.time:
        fixes.append("raise window.days")
    if config.events.time and config.window.align == "calendar":
        fixes.append('choose another window.start, or set window.align = "user" for a sparse log')
    has, needs = (count / (1 - config.panels.control) for count in (members, max(needed, FEWEST_MEMBERS)))
    return GistError(
        f"This log is too small for a release: {cause}. It needs about {math.ceil(needs / 10) * 10:,} users with "
        f"{config.cohorts.min_events} events or more in {'both windows' if config.window.next else 'the window'}, and "
        f"has about {has:,.0f}. To get more, {'; '.join(fixes)}."
    )


def _first_key_after(share: float) -> int:
    return int(share * _KEY_RANGE)
