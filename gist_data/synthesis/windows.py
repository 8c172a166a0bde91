"""Chooses each user's window, and sets the control aside."""

import datetime
import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from gist_data.config import Config
from gist_data.display.progress import warn
from gist_data.engine.calendar import last_busy_day
from gist_data.engine.shard_files import read_shard
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import MICROSECONDS_A_DAY, Warehouse
from gist_data.errors import GistError
from gist_data.synthesis.viewers import count_cells
from gist_data.synthesis.window_scan import WindowScan, WindowTotals

EPOCH = datetime.date(1970, 1, 1)
NOMINAL_START = datetime.date(2000, 1, 1)  # for windows that are not one span of the calendar
FEWEST_MEMBERS = 80  # for the privacy audit to decide
_KEY_RANGE = 1 << 60  # user keys are uniform below this
_LOGGED_SHARE_OF_USUAL_USERS = 0.05  # a day with fewer of the usual day's users counts as not logged
_LONGEST_WEEKEND = 2  # in days


def periods(config: Config) -> int:
    return 2 if config.window.next else 1


def users_by_day(workers: Workers, config: Config, shards: range) -> dict[int, int]:
    """Counts each day's users outside the control. The result is empty if the window is no span of the calendar."""
    if not config.events.time or config.window.align == "user":
        return {}
    count = partial(_users_by_day, first_key=_first_key_after(config.panels.control))
    return dict(sum(workers.scan(count, shards, label="Active days"), Counter[int]()))


def _users_by_day(shard: str, *, first_key: int) -> Counter[int]:
    users = Counter[int]()
    for events in read_shard(shard):
        day = events.time_us // MICROSECONDS_A_DAY
        first_day, span = int(day.min()), int(np.ptp(day)) + 1
        user, days = np.divmod(count_cells(events.user * span + day - first_day)[0], span)
        days, counts = np.unique(days[events.user_keys[user] >= first_key], return_counts=True)
        users.update(dict(zip((days + first_day).tolist(), counts.tolist(), strict=True)))
    return users


def choose_start(by_day: dict[int, int], config: Config) -> datetime.date | None:
    """Returns the calendar window's first day, or None if the window is no span of the calendar."""
    if not config.events.time or config.window.align == "user":
        return None
    if config.window.start:
        return config.window.start
    last_day = last_busy_day(by_day, periods(config) * config.window.days)
    later = [day for day in by_day if day > last_day + 1]
    if later:
        warn(
            f"The window ends on {EPOCH + datetime.timedelta(days=last_day)}, the log's last busy day. Fewer users "
            f"have events up to {EPOCH + datetime.timedelta(days=max(later))}. If you want those, set window.start."
        )
    return EPOCH + datetime.timedelta(days=last_day + 1 - periods(config) * config.window.days)


def logged_share(by_day: dict[int, int], config: Config, start: datetime.date | None) -> float:
    """Returns the share of the window that the log covers. Stray events cover no day, and a weekend is no gap."""
    if not (start and by_day):
        return 1
    first = (start - EPOCH).days
    days = periods(config) * config.window.days
    users = np.array([by_day.get(day, 0) for day in range(first, first + days)])
    if not users.any():
        return 0
    usual_users = np.quantile(users, 0.5, weights=users, method="inverted_cdf")
    logged = np.flatnonzero(users >= _LOGGED_SHARE_OF_USUAL_USERS * usual_users)
    gaps = np.diff([-1, *logged, days]) - 1
    return 1 - int(gaps[gaps > _LONGEST_WEEKEND].sum()) / days


def shortfall(by_day: dict[int, int], config: Config, start: datetime.date | None) -> str | None:
    """Returns the reason to refuse a log that leaves too much of the window empty, or None."""
    share = logged_share(by_day, config, start)
    days = periods(config) * config.window.days
    if share and share >= config.window.min_logged_share:
        return None
    first = EPOCH + datetime.timedelta(days=min(by_day))
    last = EPOCH + datetime.timedelta(days=max(by_day))
    accept = f" To accept it, set window.min_logged_share = {math.floor(100 * share) / 100:g}." if share else ""
    return (
        f"The log runs from {first} to {last}, and covers {round(share * days)} of the {days} days from {start}. "
        f"Change the window's start or window.days, or wait for more of the log.{accept}"
    )


def make_windows(
    warehouse: Warehouse, workers: Workers, config: Config, shards: range, start: datetime.date | None
) -> dict[str, Any]:
    """Makes `windows` and `item_viewers`, in one read of the shards. The driver holds one shard's users at a time.

    Its `digests` stand for each panel's events in the window, and are the same however the log's files hold them.
    """
    has_own_windows = config.events.time and not start
    scan = WindowScan(
        start_us=None if has_own_windows else ((start or EPOCH) - EPOCH).days * MICROSECONDS_A_DAY,
        length_us=config.window.days * MICROSECONDS_A_DAY,
        periods=periods(config),
        items=warehouse.value("select count(*) from items"),
        first_key_after_control=_first_key_after(config.panels.control),
        engine=workers.engine,
        scratch=workers.scratch,
    )
    totals = WindowTotals.of_nobody(scan.periods * scan.items)

    def users_by_shard() -> Iterator[pa.Table]:
        for shard, (users, of_shard) in zip(shards, workers.scan(scan, shards, label="Windows"), strict=True):
            totals.add(of_shard)
            yield users.add_column(1, "shard", pa.repeat(pa.scalar(shard, pa.int16()), len(users)))

    warehouse.put_parts("windows", users_by_shard())
    warehouse.put("item_viewers", totals.item_viewers(scan.items))
    [(users, events)] = warehouse.rows("select count(*), coalesce(sum(events + next_events), 0)::bigint from windows")
    return {"users": users, "events": events, "digests": totals.digests()}


def make_panels(warehouse: Warehouse, config: Config) -> dict[str, Any]:
    warehouse.make(
        "synthesis/panels",
        first_key_after_control=_first_key_after(config.panels.control),
        min_events=config.cohorts.min_events,
    )
    eligible = dict(warehouse.rows("select panel, count(*) from panels where is_eligible group by panel"))
    return {panel: eligible.get(panel, 0) for panel in ("member", "control")}


def users_outside_control(warehouse: Warehouse) -> tuple[int, int]:
    """Counts those who are eligible, and the light users."""
    counts = dict(warehouse.rows("select is_eligible, count(*) from panels where panel = 'member' group by all"))
    return counts.get(True, 0), counts.get(False, 0)


def panel_users(warehouse: Warehouse, condition: str, **arguments: Any) -> pa.Table:
    """Returns the rows of `panels` that a query of the shards should see."""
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
    share_outside_control = 1 - config.panels.control
    has = members / share_outside_control
    needs = max(needed, FEWEST_MEMBERS) / share_outside_control
    return GistError(
        f"This log is too small for a release: {cause}. It needs about {math.ceil(needs / 10) * 10:,} users with "
        f"{config.cohorts.min_events} events or more in {'both windows' if config.window.next else 'the window'}, and "
        f"has about {has:,.0f}. To get more, {'; '.join(fixes)}."
    )


def _first_key_after(share: float) -> int:
    return int(share * _KEY_RANGE)
