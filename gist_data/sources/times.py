"""Reads a time column as microseconds since 1970, in UTC."""

import datetime
import re
import statistics
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import duckdb

from gist_data.engine.warehouse import identifier, literal
from gist_data.errors import GistError
from gist_data.sources.tables import VIEW, Table, first_line
from gist_data.sources.values import decimal_mark, is_number, mostly, number, sample

UNITS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1, "nanoseconds": 1e-3}  # in microseconds
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]")
_SPREADSHEET_DAYS_TO_1970 = 25_569
_SMALLEST_EPOCH = 1e8  # in seconds, early in 1973
_LOCAL_CLOCKS = (" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_CLOCKS = (*_LOCAL_CLOCKS, "", *(f"{clock} %z" for clock in _LOCAL_CLOCKS), " %H:%M:%S %Z")
_ABBREVIATION = r"(?i)(\d:\d\d[\d:.]*(?: ?[ap]m)?) ?([a-z]{3,5}|z)( |$)"
# Zones whose abbreviations are taken wherever the log is from. BST, CST and IST each name several.
_WELL_KNOWN_ZONES = (
    *("UTC", "GMT", "America/New_York", "America/Denver", "America/Los_Angeles", "Europe/Lisbon", "Europe/Berlin"),
    *("Europe/Athens", "Asia/Tokyo", "Asia/Seoul", "Australia/Sydney", "Pacific/Auckland"),
)
_WORDED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y", "%a %d %b %Y", "%A %B %d %Y")
_WORDED_WHOLE = ("%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y")
_NUMERIC_DATE = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{2,4})"
FORMATS = ("epoch", *UNITS, "iso", "day-first", "month-first", "spreadsheet")


@dataclass(frozen=True)
class Times:
    microseconds: str  # SQL; null where the time cannot be read
    format: str


def read_times(table: Table, column: str, *, time_format: str | None, zone: str, decimal: str | None) -> Times:
    """Returns SQL that reads the column, and its format. Times that name no zone are taken to be in `zone`."""
    table.database.rows(f"set timezone = {literal(zone)}")
    name, kind, text = identifier(column), table.types[column], table.text(column)
    if kind.startswith(("TIMESTAMP", "DATE")):
        is_absolute = "ZONE" in kind or zone == "UTC"
        return Times(f"epoch_us({name})" if is_absolute else f"epoch_us({name}::timestamp::timestamptz)", "iso")

    values = sample(table, column)
    time_format = time_format or _guess_format(table, column, values)
    holds_numbers = bool(re.match(r"U?\w*INT|DOUBLE|FLOAT|DECIMAL", kind))
    amount = f"{name}::double" if holds_numbers else f"try_cast({text} as double)"
    if kind == "VARCHAR" and time_format in ("epoch", "spreadsheet", *UNITS):
        amount = number(text, decimal or decimal_mark(table, column, values))
    if time_format == "epoch" and holds_numbers:
        return Times(_by_size(amount), time_format)
    if time_format == "epoch":
        return Times(f"coalesce({_by_size(amount)}, {_spelt(text, 'iso', zone)})", time_format)
    if time_format in UNITS:
        return Times(f"try_cast({amount} * {UNITS[time_format]} as bigint)", time_format)
    if time_format == "spreadsheet":
        local = f"try_cast(round(({amount} - {_SPREADSHEET_DAYS_TO_1970}) * 86400) * 1e6 as bigint)"
        return Times(f"epoch_us(try(make_timestamp({local}))::timestamptz)", time_format)
    if "%" in time_format:
        return Times(_by_strptime(table, text, time_format, zone), time_format)
    if time_format not in FORMATS:
        raise GistError(f"events.time_format must be a strptime format or one of: {', '.join(FORMATS)}.")
    return Times(_spelt(text, time_format, zone), time_format)


def _by_strptime(table: Table, text: str, time_format: str, zone: str) -> str:
    """Returns SQL that reads the text in a strptime format, once DuckDB has accepted that format."""
    sql = f"try_strptime({text}, {literal(time_format)})"
    if "%Z" in time_format:
        text = _with_offsets(text, zone)
        by_offset = literal(time_format.replace(" %Z", "%Z").replace("%Z", " %z"))
        unless_unclear = rf"if(regexp_matches({text}, '\b[BCI]ST\b'), null, {text})"
        sql = f"coalesce(try_strptime({text}, {by_offset}), try_strptime({unless_unclear}, {literal(time_format)}))"
    sql = f"epoch_us({sql}::timestamptz)"
    try:
        table.database.rows(f"select {sql} from {VIEW} limit 0")
    except duckdb.Error as error:
        raise GistError(f"events.time_format is no strptime format: {first_line(error)}") from None
    return sql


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
    whole = [_whole_part(value) for value in values if is_number(value)]
    for digits, compact in _COMPACT.items():
        if mostly([len(value) == digits and bool(_COMPACT_DATE.match(value)) for value in whole]):
            return compact
    typical = statistics.median(int(value or 0) for value in whole)
    if typical < _SMALLEST_EPOCH and table.find("year") and table.find("month"):
        raise GistError(
            f"The column '{column}' is only a part of a date. Join the parts with events.query = "
            '"select *, make_date(year::int, month::int, day::int) as date from source", and set events.time to "date".'
        )
    if typical < _SMALLEST_EPOCH:
        raise GistError(
            f"The numbers in '{column}' are too small for times since 1970. Set events.time_format to "
            '"seconds", "milliseconds" or "spreadsheet" (days since 1900), or leave out events.time if it is an order.'
        )
    return "epoch"


def _whole_part(number_as_text: str) -> str:
    """Returns a number's digits, without its fraction and the marks that group them."""
    without_fraction = re.sub(r"[.,](\d{1,2}|\d{4,}|(?<=\d{4}[.,])\d{3})$", "", number_as_text)
    return re.sub(r"\D", "", without_fraction)


def _by_size(amount: str) -> str:
    """Returns SQL that takes each number's unit from its size. From 1973 on, the units' ranges do not overlap."""
    units = " ".join(f"when {amount} < {1e17 / scale:g} then {scale}" for scale in UNITS.values())
    return f"try_cast({amount} * (case {units} end)::double as bigint)"


def _date_order(table: Table, column: str) -> str:
    """Finds whether dates are ISO, day-first or month-first.

    It looks at every row, since a sorted log opens with days that could all be months.
    """
    text = table.text(column)
    [(first, second, example, has_two_readings, may_open_with_the_year)] = table.database.rows(
        f"""
        with dates as (
            select distinct regexp_extract({text}, {literal(_NUMERIC_DATE)}, ['a', 'b', 'year']) as part from {VIEW}
            where {text}[2] in ('.', '/', '-') or {text}[3] in ('.', '/', '-')
        )
        select max(part.a::int), max(part.b::int), min(concat_ws('/', part.a, part.b, part.year)),
            bool_or(part.a::int != part.b::int),
            max(part.year::int) <= 31 and max(part.b::int) <= 12 and count(distinct part.year) > count(distinct part.a)
        from dates where part.a != ''
        """
    )
    if first is None:
        return "iso"
    if may_open_with_the_year:
        raise GistError(
            f"The column '{column}' has dates like {example}, which may open with the year. "
            'Set events.time_format to "day-first", or to a format such as "%y-%m-%d %H:%M:%S".'
        )
    if (first > 12) != (second > 12) or not has_two_readings:
        return "day-first" if first > 12 else "month-first"
    cause = (
        "mixes day-first and month-first dates"
        if first > 12
        else f"has dates like {example}, where day and month could be swapped"
    )
    raise GistError(f'The column \'{column}\' {cause}. Set events.time_format to "day-first" or "month-first".')


def _with_offsets(text: str, zone: str) -> str:
    """Returns SQL that replaces a zone's abbreviation with its offset, and gives null for an unknown one.

    DuckDB itself would take BST for Bangladesh.
    """
    moments = [
        datetime.datetime(2020, month, 15, tzinfo=ZoneInfo(name))
        for name in (*_WELL_KNOWN_ZONES, zone)
        for month in (1, 7)
    ]
    offsets = {"Z": "+0000", "CDT": "-0500"} | {f"{moment:%Z}".upper(): f"{moment:%z}" for moment in moments}
    known = " ".join(f"when {literal(name)} then '\\1 {offset}\\3'" for name, offset in offsets.items())
    replacement = f"case upper(regexp_extract({text}, '{_ABBREVIATION}', 2)) when '' then '' {known} end"
    return f"regexp_replace({text}, '{_ABBREVIATION}', {replacement})"


def _spelt(text: str, order: str, zone: str) -> str:
    """Returns SQL that reads ISO dates, dates with month names, and numeric dates in the given order."""
    days = [*_WORDED, "%Y/%m/%d"]
    if order != "iso":
        stem = "%d/%m" if order == "day-first" else "%m/%d"
        days = [f"{stem}/%y", f"{stem}/%Y", *days]  # %Y would take 24 for the year 24
    formats = [day + clock for day in days for clock in _CLOCKS] + list(_WORDED_WHOLE)
    spaced = _with_offsets(rf"regexp_replace(replace({text}, ',', ' '), '[\s\x{{a0}}\x{{202f}}]+', ' ', 'g')", zone)
    tidied = rf"regexp_replace({spaced}, '^(\d+)[./-](\d+)[./-](\d+)', '\1/\2/\3')"
    is_iso = f"{text}[5] in ('-', '/') and {text}[2] between '0' and '9'"
    has_no_name = f"({text}[-1] between '0' and '9' or {text}[-2] between '0' and '9')"
    ways = [
        f"case when {is_iso} and {has_no_name} then try_cast({text} as timestamptz) end",
        rf"case when {is_iso} then try_cast(regexp_replace({spaced}, ' ([+-][\d:]+)$', '\1') as timestamptz) end",
        *(f"try_strptime({tidied}, [{', '.join(map(literal, group))}])::timestamptz" for group in _by_zone(formats)),
    ]
    return f"epoch_us(coalesce({', '.join(ways)}))"


def _by_zone(formats: list[str]) -> list[list[str]]:
    """Splits the formats into those without and with a zone. In one list, DuckDB would read all as having one."""
    return [[form for form in formats if ("%z" in form.lower()) == has_zone] for has_zone in (False, True)]
