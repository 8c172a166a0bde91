"""Guesses which columns hold the ids and the text, from a table's names and first values."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from gist_data.sources.delimited import fold
from gist_data.sources.meaning.names import meaning_of
from gist_data.sources.meaning.profiles import profiles_of
from gist_data.sources.tables import Table
from gist_data.sources.values import is_number, mostly, sample

INDEX = r"(?i)column_1|unnamed.*|index|level_0|__index.*"  # as pandas saves one
_OWNER = r"(viewer|member|account|customer|reviewer|visitor|profile|person|subscriber)"
_THING = r"(video|object|movie|clip|content|post|article|product|book|business|track|song|media|photo|news)"
_ID = r"(id|key|uuid)"
_ITEM_NAMES = (rf"item{_ID}", "parentasin", rf"vid|iid|asin|{_THING}{_ID}", rf"item|{_THING}")
_VISITOR = rf".*(anonymous|anon|pseudo|client|cookie|distinct|install|guest).*{_ID}"
# For each role, from the most exact name to the loosest.
_ROLES = {
    "user": (rf"uid|user{_ID}", "user|username", rf"{_OWNER}{_ID}", rf".*(user|{_OWNER}|device).*{_ID}", _OWNER),
    "item": (*_ITEM_NAMES, rf".*(item|{_THING}).*id"),
    "catalogue_id": (*_ITEM_NAMES, "id", rf".*(item|{_THING}).*id"),
}
_TEXT_NAMES = (
    r".*(caption|title|description|summary|abstract|headline|tags|genres?)|(object|item)?text|name|class|categories"
)
_MOST_TEXT_COLUMNS = 3
_MOST_GRADES, _LONGEST_GRADE = 21, 4


def candidates(table: Table, role: str) -> list[str]:
    """The columns whose names fit the role best. A nested field also goes by its own name."""
    return next(_by_rank(table, role), [])


def _by_rank(table: Table, role: str) -> Iterator[list[str]]:
    for pattern, by_last_part in itertools.product(_ROLES[role], (False, True)):
        names = {column: column.rpartition(".")[2] if by_last_part else column for column in table.columns}
        if found := [column for column, name in names.items() if re.fullmatch(pattern, _plain(name))]:
            yield found


def filled_user_columns(table: Table) -> list[str]:
    """Lists the columns that are named like a user's or a visitor's id and are never blank, the likeliest first."""
    named = [column for columns in _by_rank(table, "user") for column in columns]
    named += [column for column in table.columns if re.fullmatch(_VISITOR, _plain(column))]
    profiles = profiles_of(table, list(dict.fromkeys(named)))
    return [column for column, profile in profiles.items() if profile.filled_share > 0.99 and not profile.is_flag]


def joining_column(table: Table, item_ids: set[str], *, user: str | None) -> str | None:
    """Finds the column that holds the most different ids of the catalogue, if any holds one."""
    columns = [column for column in table.columns if column != user and not re.fullmatch(INDEX, column)]
    joins = {
        column: len(item_ids.intersection(profile.counts)) for column, profile in profiles_of(table, columns).items()
    }
    return max(joins, key=joins.__getitem__) if any(joins.values()) else None


def id_columns(table: Table) -> list[str]:
    """Lists the columns that may hold a catalogue's ids, the likeliest first. A pandas index is never one."""
    named = [column for column in table.columns if re.search(r"(?i:[\W_](id|key)|^isbn.*|^sku)$|[a-z]I[Dd]$", column)]
    return candidates(table, "catalogue_id") or named


def text_columns(table: Table, *, others: Sequence[str]) -> list[str]:
    """Columns named like text or, failing that, those that hold words."""
    free = [column for column in table.columns if column not in others]
    named = [column for column in free if re.fullmatch(_TEXT_NAMES, _plain(column))]
    if named:
        return named[:_MOST_TEXT_COLUMNS]
    return [column for column in free if _holds_words(sample(table, column))][:_MOST_TEXT_COLUMNS]


def _holds_words(values: list[str]) -> bool:
    return mostly([" " in value and not value[:4].isdigit() for value in values])


def _holds_times(values: list[str]) -> bool:
    return mostly([bool(re.fullmatch(r"1?\d{9}(\d{3})?(\.\d+)?|\d+[-/.]\d+[-/.]\d+.*", value)) for value in values])


def _holds_actions(values: list[str]) -> bool:
    return mostly([bool(value.isalpha() and meaning_of(value)) for value in values])


def _holds_ratings(values: list[str]) -> bool:
    return len(set(values)) <= _MOST_GRADES and all(
        is_number(value) and len(value) <= _LONGEST_GRADE for value in values
    )


def unnamed_roles(table: Table, item_ids: set[str]) -> dict[str, str]:
    """Gives the columns of a log with no header their roles: by their values, and the item by what joins."""
    values = {column: sample(table, column) for column in table.columns}
    roles: dict[str, str] = {}
    for role, fits in (("time", _holds_times), ("action", _holds_actions), ("rating", _holds_ratings)):
        if len(values) <= 2:  # these are needed for the user and the item
            break
        found = next((column for column in reversed(values) if fits(values[column])), None)
        if found:
            roles[role] = found
            del values[found]
    if len(values) >= 2:
        first, *others = values  # the first is usually the user, so it loses a tie
        roles["item"] = max([*others, first], key=lambda column: sum(value in item_ids for value in values[column]))
        roles["user"] = next(column for column in values if column != roles["item"])
    return roles


def name_columns(table: Table, names: dict[str, str]) -> dict[str, Any]:
    """Renames the columns of a table that has no header, and gives the settings that do the same."""
    assert table.layout
    renamed = {column: names.get(column, column) for column in table.layout.columns}
    table.rename(renamed)
    return {"separator": table.layout.separator, "columns": list(renamed.values())}


def is_unnamed(table: Table, settings: dict[str, Any]) -> bool:
    return table.layout is not None and not table.layout.has_header and "columns" not in settings


def _plain(column: str) -> str:
    """Folds a column's name, and drops RecBole's `:type` and any brackets round a unit."""
    return re.sub(r":.*|\W", "", fold(column))
