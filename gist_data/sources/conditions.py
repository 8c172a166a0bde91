"""The SQL conditions of a config: the columns that they name, and how those are read."""

import functools
import re
from collections.abc import Collection, Iterable

import duckdb

from gist_data.engine.warehouse import Warehouse, identifier
from gist_data.errors import GistError, suggest
from gist_data.sources.tables import Table, first_line
from gist_data.sources.values import Reading, read_column

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")+)"|([^\W\d]\w*)""")
_ROWS_TRIED = 2048


def names_in(conditions: Iterable[str | None]) -> list[str]:
    """Lists every word that could be a column's name, once."""
    tokens = [token for condition in conditions for token in _TOKEN.findall(condition or "")]
    names = [quoted.replace('""', '"') or bare for quoted, bare in tokens if quoted or bare]
    return list({name.lower(): name for name in names}.values())


def readings_for(
    table: Table, conditions: Iterable[str | None], decimal: str | None, *, ids: Collection[str] = ()
) -> dict[str, tuple[str, Reading]]:
    """Finds the column behind each name that the conditions use, and how to read it. `ids` are columns of ids."""
    joined = " ; ".join(filter(None, conditions))
    readings = {}
    for name in names_in([joined]):
        column = table.find(name)
        if not column:
            continue
        compared = rf"""\b{re.escape(name)}"?\)?\s*"""
        with_text = rf"{compared}(=|!=|<>|(not\s+)?(i?like|in\s*\())\s*'"
        if column in ids and re.search(rf"{with_text}|{compared}is\s", joined, re.I):
            readings[name] = column, Reading(table.id(column))
        else:
            is_text = bool(re.search(rf"{with_text}(?![\d.]+')", joined, re.I))
            readings[name] = column, read_column(table, column, decimal, is_compared_to_text=is_text)
    return readings


def check_condition(table: Table, relation: str, setting: str, condition: str) -> None:
    """Tries the condition on the relation's first rows, and explains why it fails if it does."""
    try:
        query = f"select count(*) from (from {relation} limit {_ROWS_TRIED}) where ({condition}\n)"
        if len(duckdb.extract_statements(query)) > 1:
            raise GistError(f"{setting} must be one SQL condition, with no semicolon.")
        table.database.rows(query)
    except (
        duckdb.ParserException,
        duckdb.BinderException,
        duckdb.CatalogException,
        duckdb.ConversionException,
    ) as error:
        raise GistError(f'{setting} = "{condition}" cannot be used. {_how_to_fix(error, table)}') from None


def _how_to_fix(error: duckdb.Error, table: Table) -> str:
    owner, example = ("log", "rating >= 4") if table.section == "events" else ("catalogue", "not is_private")
    if missing := re.search(r'Referenced column "([^"]+)"', str(error)):
        nearest = suggest(missing[1], table.types)
        return f"The {owner} has no column '{missing[1]}'. {nearest} Text goes in single quotes."
    if isinstance(error, duckdb.ConversionException):  # its message would quote the log
        return (
            "It mixes text with a number or a flag. Compare text with text, as in action = 'like'. If times are "
            "stored as seconds, compare them with seconds, as in time >= epoch(date '2026-04-01')."
        )
    return f"{first_line(error)} Write a SQL condition on the {owner}'s columns, such as {example}."


def column_in_sql(column: str) -> str:
    """Writes a column's name as a person would, in quotes only where it needs them."""
    is_bare = re.fullmatch(r"[A-Za-z_]\w*", column) and column.lower() not in _keywords()
    return column if is_bare else identifier(column)


@functools.cache
def _keywords() -> set[str]:
    with Warehouse() as database:
        reserved = "select keyword_name from duckdb_keywords() where keyword_category in ('reserved', 'type_function')"
        return {word for (word,) in database.rows(reserved)}
