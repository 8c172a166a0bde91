"""Maps a log's own columns to ours: the view `log_rows`, with a user, an item, a time and a signal."""

from gist_data.config import Config
from gist_data.engine.warehouse import identifier
from gist_data.evidence import SIGNALS
from gist_data.sources.conditions import check_condition, names_in, readings_for
from gist_data.sources.tables import VIEW, Table
from gist_data.sources.times import read_times


def wanted_columns(config: Config) -> list[str]:
    """Names that help to find the header."""
    events = config.events
    return [events.user, events.item, *([events.time] if events.time else []), *names_in(dict(config.signals).values())]


def map_log(table: Table, config: Config) -> str | None:
    """Creates the view, and gives the format in which it reads times."""
    events = config.events
    user, item = table.column(events.user, "events.user"), table.column(events.item, "events.item")
    time_sql, raw_time, time_format = "null::bigint", "null", None
    if events.time:
        column = table.column(events.time, "events.time")
        times = read_times(
            table, column, time_format=events.time_format, zone=events.timezone, decimal=_decimal(config)
        )
        time_sql, raw_time, time_format = times.microseconds, identifier(column), times.format

    readings = readings_for(table, dict(config.signals).values(), _decimal(config))
    unreadable = "".join(
        f" when {reading.is_unreadable} then {identifier(column)}::varchar" for column, reading in readings.values()
    )
    compared = {f"{identifier(column)} := {identifier(column)}": None for column, _ in readings.values()}
    table.database.rows(
        f"""
        create or replace view typed_rows as select
            {table.id(user)} as __user, {table.id(item)} as __item, {time_sql} as __time, {raw_time} as __raw_time,
            case when false then null{unreadable} end::varchar as __unreadable,
            struct_pack({", ".join(compared) or "none := null"}) as __compared
            {"".join(f", {reading.value} as {identifier(name)}" for name, (_, reading) in readings.items())}
        from {VIEW} where not {table.is_blank()}
        """
    )
    cases = []
    for signal, condition in config.signals:
        if condition:
            check_condition(table, "typed_rows", f"signals.{signal}", condition)
            cases.append(f"when ({condition}\n) then {SIGNALS.index(signal)}")
    table.database.rows(
        f"""
        create or replace view log_rows as select
            __user as user_id, __item as item_id, __time as time_us, __raw_time as raw_time,
            __unreadable as unreadable_value, __compared as compared_values,
            (case {" ".join(cases)} end)::tinyint as signal
        from typed_rows
        """
    )
    return time_format


def _decimal(config: Config) -> str | None:
    """Under a guarantee, one user's values may not decide how everyone's are read."""
    return config.events.decimal or ("." if config.privacy.epsilon else None)
