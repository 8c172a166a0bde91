"""Item text that comes from the log. It may be a user's own words, so it counts only where many users have it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pyarrow as pa

from gist_data.config import Config
from gist_data.config.sources import Items
from gist_data.engine.warehouse import identifier, statement
from gist_data.errors import GistError
from gist_data.sources.connectors.databases import Database
from gist_data.sources.inputs import Input
from gist_data.sources.locate import File
from gist_data.sources.opt_outs import OptOuts
from gist_data.sources.tables import VIEW, Table, as_relation, define_view

# How the items' settings reach the log's rows: as the events do, as `source`, or by a name in items.query.
Route = Literal["events", "source", "name"]

_VIEWER = "__viewer"
_KEY_RANGE = 1 << 60  # user keys are uniform below this
_LEAST_SHARED = 0.5
_MOST_WITH_SEVERAL_USERS = 0.2
ASK_FOR_A_CATALOGUE = "Name a catalogue of the items' own texts in items.path, or with `init --items`."


@dataclass(frozen=True)
class Viewers:
    """What is needed to leave out the rows of the control and of the users who opted out."""

    route: Route
    opt_outs: OptOuts
    user_secret: str = field(repr=False)


def fewest_viewers(settings: Items) -> int:
    """Returns how many users must share a text. A catalogue may be declared public with 0, but a log may not."""
    return settings.min_viewers or Items().min_viewers


def route_to_log(config: Config, log: Input, items: Input, files_in_query: Sequence[File]) -> Route | None:
    """Says how the items' settings reach the log's rows. Returns None if the items come from a catalogue."""
    if config.log_holds_items:
        return "events"
    if _places(log) & _places(Input(list(files_in_query))):
        return "name"
    if not _places(log) & _places(items):
        return None
    is_a_duckdb_file = not log.connector and log.listed[0].format == "duckdb"
    if not (is_a_duckdb_file or isinstance(log.connector, Database)):
        return "source"
    events, settings = config.events, config.items  # a database holds many tables
    log_tables = {_bare(events.table)} if events.table else _tables_in(events.query, r"\bfrom\b")
    if not log_tables or log_tables == {"source"}:  # it has only one
        return (
            "source" if not settings.query or "source" in _tables_in(settings.query, r"\b(?:from|join)\b") else "name"
        )
    if log_tables & _tables_in(settings.query, r"\b(?:from|join)\b|,"):
        return "name"
    return "source" if settings.table and _bare(settings.table) in log_tables else None


def with_viewers(table: Table, config: Config, route: Route, wanted: Sequence[str]) -> tuple[Table, str]:
    """Returns the table with a column that says whose row each one is, and that column's name."""
    user, query = config.events.user, table.query
    if route == "events":
        return table, table.column(user, "events.user")
    if route == "source" and query:
        source = replace(table, types=table.database.columns("source"))
        if column := source.find(user):
            # The query sees one user's rows at a time, so it cannot pass one user's words off as everyone's.
            relation = f"""(
                select viewers.{_VIEWER}, own_rows.*
                from (select distinct {identifier(column)} as {_VIEWER} from source) as viewers, lateral (
                    with source as not materialized (from log_source where {identifier(column)} = viewers.{_VIEWER})
                    from {as_relation(query)}
                ) as own_rows
            )"""
            table.database.rows("create view log_source as from source")
            return replace(table, types=define_view(table.database, relation, wanted)), _VIEWER
    if column := table.find(user):
        return table, column
    raise GistError(
        f"The items are read from the log, but without its column '{user}', so one user's words cannot be told from an "
        f"item's text. Keep that column in items.query, or remove items.path. {ASK_FOR_A_CATALOGUE}"
    )


def shared_items(table: Table, config: Config, viewers: Viewers) -> pa.Table:
    """Returns each item of `item_rows` with those of its values that enough users have."""
    database, fewest = table.database, fewest_viewers(config.items)
    database.rows(statement("sources/user_key"))
    users = database.arrow("select distinct user_id from item_rows where user_id is not null")
    database.make(
        "sources/counted_values",
        users=users.filter(~viewers.opt_outs.names(users["user_id"])),
        user_secret=viewers.user_secret,
        first_key_after_control=int(config.panels.control * _KEY_RANGE),
    )
    [(views, with_shared_text)] = database.rows(statement("sources/shared_text"), min_viewers=fewest)
    if not with_shared_text or with_shared_text < _LEAST_SHARED * views:
        raise GistError(
            f"The log's text ({', '.join(config.items.text)}) is an item's only where {fewest} users have the same "
            f"for it, and that holds for {with_shared_text / max(views, 1):.0%} of the views. The rest may be users' "
            f"own words, such as reviews, which are never released. {ASK_FOR_A_CATALOGUE}"
        )
    return database.arrow(statement("sources/shared_items"), min_viewers=fewest)


def holds_users_words(table: Table, column: str, *, user: str, item: str) -> bool:
    """Whether an item's users mostly differ in this column."""
    [(users, with_the_commonest)] = table.database.rows(
        f"""
        select sum(users - 1), sum(commonest - 1) from (
            select sum(users) as users, max(users) as commonest from (
                select {table.id(item)} as item_id, {table.text(column)} as value,
                    count(distinct {table.id(user)}) as users
                from {VIEW} where value is not null group by all
            ) group by item_id
        )
        """
    )
    return bool(users) and with_the_commonest < _LEAST_SHARED * users


def require_a_catalogue(table: Table, *, user: str, item: str, text: Sequence[str]) -> None:
    """Refuses a file of users' rows, such as their tags, as a catalogue. An item's one uploader is no such user."""
    column = table.find(user)
    if not column or column == item or table.types[column].endswith("]"):
        return
    with_several = table.database.value(
        f"select sum(users) filter (users > 1) / sum(users) from "
        f"(select count(distinct {table.id(column)}) as users from {VIEW} group by {table.id(item)})"
    )
    if (with_several or 0) <= _MOST_WITH_SEVERAL_USERS:
        return
    text_columns = filter(None, map(table.find, text))
    if any(holds_users_words(table, text_column, user=column, item=item) for text_column in text_columns):
        raise GistError(
            f"items.path has rows by several users ('{column}') for an item, each with another text. Those are users' "
            f"own words, which are never released. {ASK_FOR_A_CATALOGUE}"
        )


def _places(found: Input) -> set[str]:
    names = [found.connector.name] if found.connector else [file.url for file in found.listed]
    return {name.rstrip("/") if "://" in name else os.path.realpath(name) for name in names}


def _tables_in(query: str | None, keywords: str) -> set[str]:
    """The names that follow a keyword. The query may be in any database's dialect, so it is not parsed."""
    gap = r"(?:\s|\(|/\*.*?\*/|--[^\n]*\n)*"
    name = r'(?:"[^"]+"|`[^`]+`|\[[^\]]+\]|[\w.])+'
    return {_bare(table) for table in re.findall(rf"(?is)(?:{keywords})(?={gap}({name}))", query or "")}


def _bare(table: str) -> str:
    return table.rpartition(".")[2].strip('"`[]').lower()
