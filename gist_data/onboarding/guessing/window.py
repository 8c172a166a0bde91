"""Guesses the window, and counts the users who are active in it."""

import datetime

from gist_data.config import Cohorts, Window
from gist_data.engine.calendar import last_busy_day
from gist_data.engine.warehouse import MICROSECONDS_A_DAY
from gist_data.errors import GistError
from gist_data.onboarding.guessing.findings import Draft, Settings
from gist_data.sources.tables import VIEW, Table
from gist_data.sources.times import read_times


def guess_window(table: Table, events: Settings, draft: Draft) -> dict[str, Settings]:
    """Guesses [window]. It also writes the time's format into `events`."""
    if "time" not in events:
        draft.guesses.append("no column looks like a time, so the whole log is one window")
        user = table.id(table.column(events["user"], "events.user"))
        draft.active_users = table.database.value(
            f"select count(*) from (select 1 from {VIEW} group by {user} having count(*) >= {Cohorts().min_events})"
        )
        return {}
    try:
        times = read_times(
            table,
            table.column(events["time"], "events.time"),
            time_format=events.get("time_format"),
            zone="UTC",
            decimal=None,
        )
    except GistError as error:
        draft.to_do.append(str(error))
        return {}
    if times.format != "epoch":
        events["time_format"] = times.format
    if times.format in ("iso", "day-first", "month-first"):
        draft.guesses.append("times that name no zone are in UTC; if not, set events.timezone")
    window = Window()
    table.database.rows(
        f"create table days as select {table.id(table.column(events['user'], 'events.user'))} as user_id, "
        f"{times.microseconds} // {MICROSECONDS_A_DAY} as day, count(*) as events from {VIEW} group by all"
    )
    by_day = table.database.rows("select day, count(*) from days where day between 365 and 50000 group by all")
    last = last_busy_day(dict(by_day), window.days)
    [(in_latest, in_any)] = table.database.rows(
        "select count(*) filter (age = 0), count(distinct user_id) from (select user_id, floor(($last - day) / $days) "
        "as age from days group by all having sum(events) >= $min_events)",
        last=last,
        days=window.days,
        min_events=Cohorts().min_events,
    )
    draft.last_busy_day = datetime.date(1970, 1, 1) + datetime.timedelta(days=last)
    is_sparse = 3 * in_latest < max(in_any, 1)  # the latest window has under a third of the active users
    if is_sparse:
        draft.guesses.append(f'window.align = "user", since few users are active in the last {window.days} days')
        draft.active_users = in_any
        return {"window": {"days": window.days, "align": "user"}}
    draft.guesses.append(f'window.align = "calendar": the log\'s last {window.days} days')
    draft.active_users = in_latest
    return {"window": {"days": window.days, "align": "calendar"}}
