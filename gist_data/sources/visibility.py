"""Finds the columns of a catalogue that say which items are private, by their names or by their values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import tomlkit

from gist_data.engine.warehouse import literal
from gist_data.errors import GistError
from gist_data.sources.conditions import column_in_sql, names_in
from gist_data.sources.delimited import fold
from gist_data.sources.tables import NULL_MARKERS, VIEW, Table
from gist_data.sources.values import SET, UNSET, is_flag

_PRIVATE = (
    "private|privat|privado|privé|hidden|unlisted|unpublished|deleted|removed|takendown|drafts?|secret|confidential|"
    "restricted|internal|protected|banned|blocked|suspended|self|onlyme|私密|非公開|仅自己可见|"
    "(only|close|mutual)?(friends|followers|members|subscribers|connections)only|friends|followers|closefriends"
)
_PUBLIC = "public|publico|público|öffentlich|公开|公開|published|publish|visible|listed|everyone|anyone|world"
_ALSO_PUBLIC = "open|live|active|all|available|approved|ok|normal"  # only beside a private value
_OF_AN_ITEM = "(is|was|has)?(item|video|post|content|clip|track|article)?(is)?"
_SAYS_WHO_SEES = r".*(visibility|privacy)(status|settings?|level|type|state|mode|code|id|view)?|access(level)?|sharing"
_MOST_VALUES, _ROWS_LOOKED_AT = 12, 20_000


@dataclass(frozen=True)
class Visibility:
    column: str
    condition: str | None  # that holds for public items; None where the values do not say which those are


def find_visibility(table: Table, *, used: Iterable[str | None]) -> list[Visibility]:
    """Finds the columns that may mark private items.

    It leaves out those that are `used` for something else, and those in which every item is public.
    """
    taken = {table.find(name) for name in used if name}
    columns = [column for column in table.columns if column not in taken and not table.types[column].endswith("]")]
    found = (_visibility(table, column) for column in columns if _is_named_so(column) or _has_few_words(table, column))
    return [visibility for visibility in found if visibility]


def require_decided(table: Table, *, used: Iterable[str | None], sql: Iterable[str | None]) -> None:
    """Refuses a column that may mark private items, unless one of the conditions in `sql` names it."""
    named = {fold(name) for name in names_in(sql)}
    for found in find_visibility(table, used=used):
        if named.isdisjoint({fold(found.column), fold(found.column.rpartition(".")[2])}):
            condition = found.condition or f"{column_in_sql(found.column)} = ..."
            raise GistError(
                f"The column '{found.column}' seems to mark private items, and the config does not say what to do with "
                f"it. Name the items that anyone may see, as in items.public = {_toml(condition)}. If it means "
                f'something else, set items.ignore = ["{found.column}"].'
            )


def _toml(text: str) -> str:
    return tomlkit.string(text).as_string()


def _last_part(column: str) -> str:
    return fold(column.rpartition(".")[2]).partition(":")[0]


def _is_named_so(column: str) -> bool:
    flag = rf"{_OF_AN_ITEM}({_PRIVATE}|{_PUBLIC})(flag|yn)?|(deleted|removed|hidden)(at|on)"
    return bool(re.fullmatch(f"{flag}|{_SAYS_WHO_SEES}", _last_part(column)))


def _has_few_words(table: Table, column: str) -> bool:
    """Whether its first rows name a public state, which spares a large table a scan for every column."""
    if not table.types[column].startswith(("VARCHAR", "ENUM", "JSON")):
        return False
    values = _values(table, column, f"(from {VIEW} limit {_ROWS_LOOKED_AT})")
    states = f"{_PUBLIC}|{_ALSO_PUBLIC}|{_PRIVATE}"
    return len(values) <= _MOST_VALUES and any(re.fullmatch(states, fold(value or "")) for value in values)


def _values(table: Table, column: str, relation: str) -> set[str | None]:
    text = table.text(column)
    rows = table.database.rows(
        f"select distinct lower(try({text})) from {relation} where not {table.is_blank()} limit {4 * _MOST_VALUES}"
    )
    return {None if value in NULL_MARKERS else value for (value,) in rows}


def _visibility(table: Table, column: str) -> Visibility | None:
    values, name, sql = _values(table, column, VIEW), _last_part(column), column_in_sql(column)
    stated = {value for value in values if value is not None}
    if not stated:
        return None
    if re.fullmatch(r"(deleted|removed|hidden)(at|on)", name):
        return Visibility(column, f"{sql} is null") if None in values else Visibility(column, None)
    if _is_named_so(column) and all(map(is_flag, stated)):
        is_set, is_unset = not stated.isdisjoint(SET), not stated.isdisjoint(UNSET)
        if re.fullmatch(rf"{_OF_AN_ITEM}({_PUBLIC})(flag|yn)?", name):
            return Visibility(column, sql) if is_unset or None in values else None
        if re.fullmatch(_SAYS_WHO_SEES, name):
            return Visibility(column, None) if len(values) > 1 else None
        # Where only private items are marked, a blank is public. Anywhere else it is unknown.
        if not is_set:
            return None
        return Visibility(column, f"not {sql}" if is_unset else f"{sql} is null")

    public = sorted(value for value in stated if re.fullmatch(f"{_PUBLIC}|{_ALSO_PUBLIC}", fold(value)))
    has_private = any(re.fullmatch(_PRIVATE, fold(value)) for value in stated)
    says_who_sees = bool(re.fullmatch(_SAYS_WHO_SEES, name))
    is_a_state = bool(public) or bool(re.search(r"status|state|audience|scope", name))
    if not (says_who_sees or (has_private and is_a_state and len(stated) <= _MOST_VALUES)) or values == set(public):
        return None
    if public:
        return Visibility(column, f"{sql} in ({', '.join(map(literal, public))})")
    only_marks_private = None in values and all(re.fullmatch(_PRIVATE, fold(value)) for value in stated)
    return Visibility(column, f"{sql} is null" if only_marks_private else None)
