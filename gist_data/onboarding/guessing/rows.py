"""Guesses which rows are no events of their own: those of ids that are no user, and further rows of one view."""

import math
import re

import pyarrow.compute as pc

from gist_data.engine.warehouse import identifier, literal
from gist_data.onboarding.guessing.amounts import Watching
from gist_data.onboarding.guessing.columns import filled_user_columns
from gist_data.onboarding.guessing.sampling import Sample
from gist_data.sources.conditions import column_in_sql
from gist_data.sources.locate import named
from gist_data.sources.meaning.crowds import BUSIEST_NEEDED, most_rows_of_a_person
from gist_data.sources.meaning.views import RowsOfOneView
from gist_data.sources.opt_outs import loose_ids
from gist_data.sources.tables import Table

_NOBODY = r"^((anon(ymous)?|guest|unknown|default|deleted|nobody|no)(user)?|(logged|signed)out|notloggedin|null|none)$"
_NO_NUMBER = r"^(-1|0{8}[0-]{24,})$"
_FEWEST_ROWS_OF_A_CROWD = 50  # fewer than a build asks for, since the config then shows the id
_SIGNED_OUT_SHARE = 0.01
_ROWS_THAT_MAY_GO_ON = 0.05
_SHORTEST_GAP, _LONGEST_GAP = 600, 4 * 3_600  # in seconds
_GAP_MARGIN = 3  # times a long gap between the rows of one view
_RISING_SHARE = 0.6


def guess_guests(table: Table, user: str, to_do: list[str]) -> list[str]:
    """A condition for the ids that are named like nobody, or that hold more rows than a person could."""
    users = table.database.arrow("from user_rows order by row_count desc, user_id")
    blank = users.filter(users["user_id"].is_null())["row_count"].to_pylist()
    share = sum(blank) / max(pc.sum(users["row_count"]).as_py() or 0, 1)
    if share > _SIGNED_OUT_SHARE:
        others = [column for column in filled_user_columns(table) if column != user]
        choice = f"To keep them, set events.user to {' or '.join(others)}, which they have. " if others else ""
        to_do.append(
            f"{share:.0%} of the rows have no {user}, as signed-out visitors' do. {choice}To leave them out, add "
            f"{column_in_sql(user)} is null to events.ignore_rows."
        )
    users = users.filter(users["user_id"].is_valid())
    busiest = users["row_count"][:BUSIEST_NEEDED].to_pylist()
    mean = pc.mean(users["row_count"]).as_py() or 0
    limit = most_rows_of_a_person(busiest, mean=mean, fewest_rows=_FEWEST_ROWS_OF_A_CROWD) or math.inf
    is_nobody = pc.or_(
        pc.match_substring_regex(loose_ids(users["user_id"]), _NOBODY),
        pc.match_substring_regex(users["user_id"], _NO_NUMBER),
    )
    guests = users.filter(pc.or_(is_nobody, pc.greater(users["row_count"], limit)))["user_id"].to_pylist()
    if not guests or len(guests) == len(users):
        return []
    to_do.append(
        f"These ids seem to be guests' or no person's, so they are left out: {named(list(map(repr, guests)))}."
    )
    return [f"{column_in_sql(user)} in ({', '.join(map(_in_sql, guests))})"]


def guess_view_gap(sample: Sample, watching: Watching | None, to_do: list[str], *, has_actions: bool) -> int | None:
    """Guesses events.view_gap from the view `log_rows`. Returns None where each row seems to be a view."""
    database = sample.table.database
    rows = database.arrow(
        "select user_id, item_id, time_us, signal from log_rows where not is_ignored and item_id is not null "
        "and (signal is not null or undo_action is null)"
    )
    found = RowsOfOneView.count(database, rows, has_actions=has_actions)
    if not found.are_more_than(_ROWS_THAT_MAY_GO_ON):
        return None
    if watching and found.are_more_than(0.5) and _holds_parts(sample, watching.column):
        to_do.append(
            f"The log has several rows for one view, and each seems to hold only its own part of '{watching.column}'. "
            "Add them up for each user and view in events.query."
        )
        return None
    gap = _GAP_MARGIN * (found.long_gap_seconds or 1)
    rounded_up = _SHORTEST_GAP * math.ceil(gap / _SHORTEST_GAP)
    return min(rounded_up, _LONGEST_GAP)


def _holds_parts(sample: Sample, column: str) -> bool:
    """Whether each row holds only its part of the watch time. A running total would nearly always rise."""
    amount = f"try_cast(compared_values.{identifier(column)} as double)"
    rising = sample.table.database.value(
        f"""
        select avg((amount > earlier)::int) from (
            select {amount} as amount, lag({amount}) over in_order as earlier,
                time_us - lag(time_us) over in_order as gap_us
            from log_rows where not is_ignored window in_order as (partition by user_id, item_id order by time_us)
        ) where gap_us between 1 and 120e6
        """
    )
    return rising is not None and rising < _RISING_SHARE


def _in_sql(text: str) -> str:
    """Writes text as a SQL literal, with `chr()` for control characters, which could not stand in a config."""
    parts = re.split(r"([\x00-\x1f\x7f])", text)
    return " || ".join(f"chr({ord(part)})" if place % 2 else literal(part) for place, part in enumerate(parts))
