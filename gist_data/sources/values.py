"""Reads text columns as the numbers and flags that signal conditions compare."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gist_data.engine.warehouse import identifier, literal
from gist_data.errors import GistError
from gist_data.sources.tables import VIEW, Table

_SAMPLE_VALUES = 20_000
_MISSING = ("na", "n/a", "nan", "null", "none", "\\n", "-", "#n/a")
_TRUE = ("true", "t", "yes", "y", "ja", "wahr", "oui", "vrai", "sí", "si", "sim", "да", "是", "はい")
_FALSE = ("false", "f", "no", "n", "nein", "nee", "nej", "falsch", "non", "faux", "não", "нет", "否", "いいえ")
SET, UNSET = (*_TRUE, "1", "1.0"), (*_FALSE, "0", "0.0")
_NUMERIC_TYPE = r"(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\))$"
_PERCENT, _CLOCK = r"\d+([.,]\d+)? ?%", r"(\d+:)?\d+:\d\d(\.\d+)?"
_GROUPING = r"[ '’\x{a0}\x{202f}]"
_NUMBER = re.compile(r"[+−-]?(\d[\d.,' ’\xa0\u202f]*|[.,]\d+)(e[+-]?\d+)?", re.I)


@dataclass(frozen=True)
class Reading:
    """SQL for a column's value, and SQL that holds where the column has text that gives none."""

    value: str
    is_unreadable: str = "false"
    is_a_number: bool = False


def sample(table: Table, column: str) -> list[str]:
    """The column's first values that are not missing."""
    text = table.text(column)
    found = table.database.rows(
        f"select {text} from {VIEW} where lower({text}) not in {_in(_MISSING)} and not {table.is_blank()} "
        f"limit {_SAMPLE_VALUES}"
    )
    return [value for (value,) in found]


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def is_amount(value: str) -> bool:
    """Whether the value is a number, a percentage, or a length of time such as 1:02:03."""
    return is_number(value) or bool(re.fullmatch(f"{_PERCENT}|{_CLOCK}", value))


def is_flag(value: str) -> bool:
    return value.lower() in (*SET, *UNSET)


def mostly(values: Sequence[bool]) -> bool:
    return 2 * sum(values) > len(values)


def read_column(table: Table, column: str, decimal: str | None, *, is_compared_to_text: bool = False) -> Reading:
    if table.types[column] not in ("VARCHAR", "BLOB", "JSON"):
        return Reading(identifier(column), is_a_number=bool(re.match(_NUMERIC_TYPE, table.types[column])))
    text, values = table.text(column), sample(table, column)
    if is_compared_to_text or (values and not mostly([is_amount(cell) or is_flag(cell) for cell in values])):
        return Reading(f"({text} collate nocase)")
    amount = number(text, decimal or decimal_mark(table, column, values))
    flag = f"case when lower({text}) in {_in(_TRUE)} then 1 when lower({text}) in {_in(_FALSE)} then 0 end"
    value = f"coalesce({amount}, {flag}, {_percent_or_clock(text)})"
    return Reading(value, f"case when {value} is null then lower({text}) not in {_in(_MISSING)} end", is_a_number=True)


def number(text: str, decimal: str) -> str:
    """SQL for text as a number. Digits may be grouped in threes, and only so."""
    group, point = (r"\.", ",") if decimal == "," else (",", r"\.")
    grouped = literal(rf"[+−-]?(\d{{1,3}}(({group}|{_GROUPING})\d{{3}})+|\d*)({point}\d+)?([eE][+-]?\d+)?")
    bare = f"regexp_replace({text}, {literal(f'{group}|{_GROUPING}')}, '', 'g')"
    slow = f"case when regexp_full_match({text}, {grouped}) then try_cast(translate({bare}, ',−', '.-') as double) end"
    return slow if decimal == "," else f"coalesce(nullif(try_cast({text} as double), 'nan'::double), {slow})"


def _percent_or_clock(text: str) -> str:
    """SQL for 97% as 97, and for 1:02:03 or 2:03 in seconds."""
    parts = [
        f"coalesce(try_cast(string_split({text}, ':')[-{place + 1}] as double), 0) * {60**place}" for place in range(3)
    ]
    return f"""case
        when regexp_full_match({text}, '{_PERCENT}') then try_cast(translate({text}, ',% ', '.') as double)
        when regexp_full_match({text}, '{_CLOCK}') then {" + ".join(parts)}
    end"""


def decimal_mark(table: Table, column: str, values: Sequence[str]) -> str:
    """Finds the decimal mark that the values show, and refuses if they leave it open.

    1,234 alone shows none, and nor does 1.234 in a file split on semicolons.
    """
    marked = [value for value in values if is_number(value) and ("," in value or "." in value)]
    unclear = [value for value in marked if re.fullmatch(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}", value)]
    shown = set()
    for value in set(marked) - set(unclear):
        last = re.findall(r"[.,]", value)[-1]
        shown.add(last if value.count(last) == 1 else {",": ".", ".": ","}[last])
    if len(shown) == 1:
        return shown.pop()
    is_european = table.layout is not None and table.layout.separator == ";"
    if shown or any("," in value or is_european for value in unclear):
        raise GistError(
            f"In the column '{column}', {(unclear or marked)[0]} could have a decimal mark or a thousands mark. "
            f'Set {table.section}.decimal to "." or ",".'
        )
    return "," if is_european and not marked and _has_decimal_comma(table, column) else "."


def _has_decimal_comma(table: Table, column: str) -> bool:
    """Looks for a comma in the whole column, since the sample may hold only whole numbers."""
    return bool(table.database.rows(f"select 1 from {VIEW} where contains({identifier(column)}, ',') limit 1"))


def _in(words: Sequence[str]) -> str:
    return "(" + ", ".join(map(literal, words)) + ")"
