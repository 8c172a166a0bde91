"""Maps a log's own columns to ours: the view `log_rows`, with a user, an item, a time and a signal."""

import re
from dataclasses import dataclass

from gist_data.config.sources import Events, Signals
from gist_data.engine.warehouse import identifier, literal
from gist_data.evidence import SIGNALS
from gist_data.sources.conditions import check_condition, names_in, readings_for
from gist_data.sources.meaning.measures import Measure, is_impossible, measure_of, measures_in
from gist_data.sources.meaning.names import meaning_of
from gist_data.sources.tables import VIEW, Table
from gist_data.sources.times import UNITS, read_times
from gist_data.sources.values import Reading

_YEAR_1971_US = 365 * 86_400_000_000


@dataclass(frozen=True)
class Mapped:
    time: str  # SQL for it, in microseconds
    time_format: str | None
    action: str | None  # the column that names each row's action


def conditions_of(events: Events, signals: Signals) -> dict[str, str]:
    """Returns the config's SQL conditions, by the names of their settings."""
    named = {f"signals.{signal}": condition for signal, condition in signals}
    named["events.ignore_rows"] = events.ignore_rows
    return {setting: condition for setting, condition in named.items() if condition}


def wanted_columns(events: Events, signals: Signals) -> list[str]:
    """Lists the column names that the config uses, which help to find the header."""
    roles = (events.user, events.item, events.time, events.action)
    return [*filter(None, roles), *names_in(conditions_of(events, signals).values())]


def undo_actions(events: Events) -> list[str]:
    """Lists the actions that undo or are undone. A row carries its action as its place in this list."""
    return sorted({name.lower() for undoing, undone in events.undo.items() for name in (undoing, *undone)})


def map_log(table: Table, events: Events, signals: Signals, *, decimal: str | None) -> Mapped:
    """Creates the view `log_rows`."""
    user, item = table.column(events.user, "events.user"), table.column(events.item, "events.item")
    time_sql, raw_time, time_format = "null::bigint", "null", None
    if events.time:
        column = table.column(events.time, "events.time")
        times = read_times(table, column, time_format=events.time_format, zone=events.timezone, decimal=decimal)
        time_sql, raw_time, time_format = times.microseconds, identifier(column), times.format

    conditions = conditions_of(events, signals)
    readings = readings_for(table, conditions.values(), decimal, ids=(user, item))
    impossible = _impossible_values(table, readings, signals, " ; ".join(conditions.values()))
    values = {
        name: f"if({impossible[name]}, null, {reading.value})" if name in impossible else reading.value
        for name, (_, reading) in readings.items()
    }
    named_values = "".join(f", {value} as {identifier(name)}" for name, value in values.items())
    unreadable = "".join(
        f" when {reading.is_unreadable} then {identifier(column)}::varchar" for column, reading in readings.values()
    )
    in_signals = filter(None, map(table.find, names_in(dict(signals).values())))
    compared = {f"{identifier(column)} := {identifier(column)}": None for column in in_signals if column != user}
    action = table.column(events.action, "events.action") if events.action else _action_column(table, signals)
    table.database.rows(
        f"""
        create or replace view typed_rows as select
            {table.id(user)} as __user, {table.id(item)} as __item, {time_sql} as __time, {raw_time} as __raw_time,
            {table.text(action) if action else "null::varchar"} as __action,
            case when false then null{unreadable} end::varchar as __unreadable,
            {" or ".join(impossible.values()) or "false"} as __impossible,
            struct_pack({", ".join(compared) or "none := null"}) as __compared
            {named_values}
        from {VIEW} where not {table.is_blank()}
        """
    )
    # Planning how times are read takes long, so the conditions are tried without them.
    table.database.rows(
        f"create or replace view condition_values as select null as __none{named_values} from {VIEW} "
        f"where not {table.is_blank()}"
    )
    for setting, condition in conditions.items():
        check_condition(table, "condition_values", setting, condition)
    cases = " ".join(f"when ({condition}\n) then {SIGNALS.index(signal)}" for signal, condition in signals if condition)
    undo_places = "".join(f" when {literal(name)} then {place}" for place, name in enumerate(undo_actions(events)))
    table.database.rows(
        f"""
        create or replace view log_rows as select
            __user as user_id, __item as item_id, __time as time_us, __raw_time as raw_time, __action as action,
            __unreadable as unreadable_value, __impossible as has_impossible_value, __compared as compared_values,
            ({events.ignore_rows or "false"}\n) is true as is_ignored,
            -- A lost time is written as 0 or as a day long ago. With a stated unit, times may count from any day.
            {"false" if time_format in UNITS else f"__time < {_YEAR_1971_US}"} as is_undated,
            ({f"case lower(__action){undo_places} end" if undo_places else "null"})::smallint as undo_action,
            (case {cases} end)::tinyint as signal
        from typed_rows
        """
    )
    return Mapped(time_sql, time_format, action)


def _impossible_values(
    table: Table, readings: dict[str, tuple[str, Reading]], signals: Signals, conditions: str
) -> dict[str, str]:
    """Returns SQL for each measure that holds where its value is impossible.

    A measure is left out if a condition tests for such values, so that the condition sees them.
    """
    amounts = {
        name: reading.value if reading.is_a_number else f"epoch({reading.value})"
        for name, (column, reading) in readings.items()
        if reading.is_a_number or table.types[column] == "INTERVAL"
    }
    by_use = measures_in(signals)
    measures = {name: by_use.get(name.lower()) or measure_of(readings[name][0]) for name in amounts}
    impossible = {}
    for name, measure in measures.items():
        if measure is Measure.DURATION and Measure.WATCHED not in measures.values():
            measure = Measure.WATCHED  # then it is the view's own duration, which may be 0
        is_tested = re.search(rf"""(?i)\b{re.escape(name)}"?\s*(<=?|=)\s*(-\d|0(?![.\d]))""", conditions)
        condition = is_impossible(measure, amounts[name])
        if condition and not is_tested:
            impossible[name] = condition
    return impossible


def _action_column(table: Table, signals: Signals) -> str | None:
    """Finds a column that the signals compare with names of actions, for a config that names none."""
    conditions = " ; ".join(filter(None, dict(signals).values()))
    for name in names_in([conditions]):
        compared = re.findall(rf"""(?i)\b{re.escape(name)}"?\)?\s*(?:=|in\s*\()\s*'([^']*)'""", conditions)
        if any(map(meaning_of, compared)) and table.find(name) in table.columns:
            return table.find(name)
    return None
