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


def names_in(conditions: Iterable[str | None]) -> list[str]:
    """Every word that could be a column's name, once."""
    tokens = [token for condition in conditions for token in _TOKEN.findall(condition or "")]
    names = [quoted.replace('""', '"') or bare for quoted, bare in tokens if quoted or bare]
    return list({name.lower(): name for name in names}.values())


def readings_for(
    table: Table, conditions: Iterable[str | None], decimal: str | None, *, ids: Collection[str] = ()
) -> dict[str, tuple[str, Reading]]:
    """The column behind each name that the conditions use, and how to read it. `ids` are columns of ids."""
    joined = " ; ".join(filter(None, conditions))
    readings = {}
    for name in names_in([joined]):
        if not (column := table.find(name)):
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
    """Tries it on the relation's first rows."""
    try:
        query = f"select count(*) from (from {relation} limit 2048) where ({condition}\n)"
        if len(duckdb.extract_statements(query)) > 1:
            raise GistError(f"{setting} must be one SQL condition, with no semicolon.")
        table.database.rows(query)
    except (
        duckdb.ParserException,
        duckdb.BinderException,
        duckdb.CatalogException,
        duckdb.ConversionException,
    ) as error:
        owner, example = ("log", "rating >= 4") if table.section == "events" else ("catalogue", "not is_private")
        if missing := re.search(r'Referenced column "([^"]+)"', str(error)):
            nearest = suggest(missing[1], table.types)
            fix = f"The {owner} has no column '{missing[1]}'. {nearest} Text goes in single quotes."
        elif isinstance(error, duckdb.ConversionException):  # its message quotes the log
            fix = "It uses a column of text as a number or a flag. Compare text with text, as in action = 'like'."
        else:
            fix = f"{first_line(error)} Write a SQL condition on the {owner}'s columns, such as {example}."
        raise GistError(f'{setting} = "{condition}" cannot be used. {fix}') from None


def column_in_sql(column: str) -> str:
    """As a person would write it: in quotes only where it needs them."""
    is_bare = re.fullmatch(r"[A-Za-z_]\w*", column) and column.lower() not in _keywords()
    return column if is_bare else identifier(column)


@functools.cache
def _keywords() -> set[str]:
    with Warehouse() as database:
        reserved = "select keyword_name from duckdb_keywords() where keyword_category in ('reserved', 'type_function')"
        return {word for (word,) in database.rows(reserved)}
