"""Maps a log's own columns to ours: the view `log_rows`, with a user, an item, a time and a signal."""

import re

import duckdb

from gist_data.config import Config
from gist_data.engine.warehouse import identifier
from gist_data.errors import GistError, suggest
from gist_data.evidence import SIGNALS
from gist_data.sources.tables import VIEW, Table, first_line
from gist_data.sources.times import read_times
from gist_data.sources.values import Reading, read_column

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")+)"|([^\W\d]\w*)""")


def wanted_columns(config: Config) -> list[str]:
    """Names that help to find the header."""
    events = config.events
    return [events.user, events.item, *([events.time] if events.time else []), *_names_in_conditions(config)]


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

    readings = _readings(table, config)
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
            _check_condition(table, signal, condition)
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


def _names_in_conditions(config: Config) -> list[str]:
    tokens = [token for _, condition in config.signals for token in _TOKEN.findall(condition or "")]
    return list(
        {
            (quoted or bare).lower(): quoted.replace('""', '"') or bare for quoted, bare in tokens if quoted or bare
        }.values()
    )


def _readings(table: Table, config: Config) -> dict[str, tuple[str, Reading]]:
    """The column behind each name that the conditions use, and how to read it."""
    conditions = " ; ".join(condition for _, condition in config.signals if condition)
    readings = {}
    for name in _names_in_conditions(config):
        if column := table.find(name):
            as_text = rf"""\b{re.escape(name)}"?\)?\s*(=|!=|<>|(not\s+)?(i?like|in\s*\())\s*'(?![\d.]+')"""
            is_text = bool(re.search(as_text, conditions, re.I))
            readings[name] = column, read_column(table, column, _decimal(config), is_compared_to_text=is_text)
    return readings


def _check_condition(table: Table, signal: str, condition: str) -> None:
    try:
        query = f"select count(*) from (from typed_rows limit 2048) where ({condition}\n)"
        if len(duckdb.extract_statements(query)) > 1:
            raise GistError(f"signals.{signal} must be one SQL condition, with no semicolon.")
        table.database.rows(query)
    except (
        duckdb.ParserException,
        duckdb.BinderException,
        duckdb.CatalogException,
        duckdb.ConversionException,
    ) as error:
        if missing := re.search(r'Referenced column "([^"]+)"', str(error)):
            fix = (
                f"The log has no column '{missing[1]}'. {suggest(missing[1], table.types)} Text goes in single quotes."
            )
        elif isinstance(error, duckdb.ConversionException):  # its message quotes the log
            fix = "It uses a column of text as a number or a flag. Compare text with text, as in action = 'like'."
        else:
            fix = f"{first_line(error)} Write a SQL condition on the log's columns, such as rating >= 4."
        raise GistError(f'signals.{signal} = "{condition}" cannot be used. {fix}') from None
