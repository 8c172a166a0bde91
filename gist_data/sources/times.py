"""Reads a time column as microseconds since 1970, in UTC."""

import re
import statistics
from dataclasses import dataclass

import duckdb

from gist_data.engine.warehouse import identifier, literal
from gist_data.errors import GistError
from gist_data.sources.tables import VIEW, Table, first_line
from gist_data.sources.values import decimal_mark, is_number, mostly, number, sample

_MICROSECONDS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1, "nanoseconds": 1e-3}
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SPREADSHEET_DAYS_TO_1970 = 25_569
_CLOCKS = (" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S %z", " %H:%M:%S %Z")
_WORDED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y", "%a %d %b %Y", "%A %B %d %Y")
_WORDED_WHOLE = ("%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y")
_NUMERIC_DATE = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{2,4})"
FORMATS = (*_MICROSECONDS, "iso", "day-first", "month-first", "spreadsheet")


@dataclass(frozen=True)
class Times:
    microseconds: str  # SQL; null where the time cannot be read
    format: str


def read_times(table: Table, column: str, *, time_format: str | None, zone: str, decimal: str | None) -> Times:
    """Times with no zone of their own are in `zone`."""
    table.database.rows(f"set timezone = {literal(zone)}")
    name, kind, text = identifier(column), table.types[column], table.text(column)
    if kind.startswith(("TIMESTAMP", "DATE")):
        is_absolute = "ZONE" in kind or zone == "UTC"
        return Times(f"epoch_us({name})" if is_absolute else f"epoch_us({name}::timestamp::timestamptz)", "iso")

    values = sample(table, column)
    time_format = time_format or _guess_format(table, column, values)
    if time_format in _MICROSECONDS or time_format == "spreadsheet":
        amount = (
            number(text, decimal or decimal_mark(table, column, values)) if kind == "VARCHAR" else f"{name}::double"
        )
        if time_format != "spreadsheet":
            return Times(f"try_cast({amount} * {_MICROSECONDS[time_format]} as bigint)", time_format)
        local = f"try_cast(round(({amount} - {_SPREADSHEET_DAYS_TO_1970}) * 86400) * 1e6 as bigint)"
        return Times(f"epoch_us(try(make_timestamp({local}))::timestamptz)", time_format)
    if "%" in time_format:
        sql = f"epoch_us(try_strptime({text}, {literal(time_format)})::timestamptz)"
        try:
            table.database.rows(f"select {sql} from {VIEW} limit 0")
        except duckdb.Error as error:
            raise GistError(f"events.time_format is no strptime format: {first_line(error)}") from None
        return Times(sql, time_format)
    if time_format not in FORMATS:
        raise GistError(f"events.time_format must be a strptime format or one of: {', '.join(FORMATS)}.")
    return Times(_spelt(text, time_format), time_format)


def _guess_format(table: Table, column: str, values: list[str]) -> str:
    if mostly([bool(re.fullmatch(r"\d\d?:\d\d[\d:.]*( ?[ap]m)?", value, re.I)) for value in values]):
        raise GistError(
            f"The column '{column}' holds a time of day with no date. Join the two with events.query = "
            '"select *, date || \' \' || time as moment from source", and set events.time to "moment".'
        )
    is_numeric = [is_number(value) and not re.match(_NUMERIC_DATE + "$", value) for value in values]
    if not mostly(is_numeric):
        return _date_order(table, column)
    if any(re.search(r"^\d[.,]\d{1,5}E\+", value) for value in values):
        raise GistError(f"A spreadsheet has rounded the times in '{column}' (1.7E+12). Export them again as text.")
    whole = [
        re.sub(r"\D", "", re.sub(r"[.,](\d{1,2}|\d{4,}|(?<=\d{4}[.,])\d{3})$", "", v)) for v in values if is_number(v)
    ]
    for digits, compact in _COMPACT.items():
        if mostly([len(v) == digits and bool(re.match(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]", v)) for v in whole]):
            return compact
    typical = statistics.median(int(value or 0) for value in whole)
    if typical < 1e8:
        raise GistError(
            f"The numbers in '{column}' are too small for times since 1970. Set events.time_format to "
            '"seconds", "milliseconds" or "spreadsheet" (days since 1900), or leave out events.time if it is an order.'
        )
    return next((unit for unit, scale in _MICROSECONDS.items() if typical * scale < 1e17), "nanoseconds")


def _date_order(table: Table, column: str) -> str:
    """Looks at every row, since a sorted log opens with days that could all be months."""
    text = table.text(column)
    [(first, second, example, has_two_readings)] = table.database.rows(
        f"""
        with dates as (
            select distinct regexp_extract({text}, {literal(_NUMERIC_DATE)}, ['a', 'b', 'year']) as part from {VIEW}
            where {text}[2] in ('.', '/', '-') or {text}[3] in ('.', '/', '-')
        )
        select max(part.a::int), max(part.b::int), min(concat_ws('/', part.a, part.b, part.year)),
            bool_or(part.a::int != part.b::int)
        from dates where part.a != ''
        """
    )
    if first is None:
        return "iso"
    if (first > 12) != (second > 12) or not has_two_readings:
        return "day-first" if first > 12 else "month-first"
    cause = (
        "mixes day-first and month-first dates"
        if first > 12
        else f"has dates like {example}, where day and month could be swapped"
    )
    raise GistError(f'The column \'{column}\' {cause}. Set events.time_format to "day-first" or "month-first".')


def _spelt(text: str, order: str) -> str:
    """ISO and dates with month names always, and numeric dates in the given order."""
    days = [*_WORDED, "%Y/%m/%d"]
    if order != "iso":
        stem = "%d/%m" if order == "day-first" else "%m/%d"
        days = [f"{stem}/%y", f"{stem}/%Y", *days]  # %Y would take 24 for the year 24
    formats = [day + clock for day in days for clock in _CLOCKS] + list(_WORDED_WHOLE)
    tidied = rf"regexp_replace(replace({text}, ',', ' '), '^(\d+)[./-](\d+)[./-](\d+)', '\1/\2/\3')"
    tidied = rf"regexp_replace({tidied}, '[\s\x{{a0}}\x{{202f}}]+', ' ', 'g')"
    iso = (
        f"case when {text}[5] in ('-', '/') and {text}[2] between '0' and '9' then try_cast({text} as timestamptz) end"
    )
    parsed = [f"try_strptime({tidied}, [{', '.join(map(literal, group))}])::timestamptz" for group in _by_zone(formats)]
    return f"epoch_us(coalesce({iso}, {', '.join(parsed)}))"


def _by_zone(formats: list[str]) -> list[list[str]]:
    """One list would make DuckDB read all of them as having a zone."""
    return [[form for form in formats if ("%z" in form.lower()) == has_zone] for has_zone in (False, True)]
