"""Shows from their parse trees that a config's signals and queries read each user's rows without anyone else's.

Otherwise one user could change how everyone is read, and no noise would cover that.
"""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from gist_data.config import Config
from gist_data.config.sources import Events, Users
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.sources.meaning.mapping import conditions_of

Node = dict[str, Any]

_ROW_BY_ROW = {
    *("BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION"),
    *("LAMBDA", "OPERATOR", "POSITIONAL_REFERENCE", "STAR", "TYPE"),
}
_LIST_FUNCTIONS = {"unnest", "unlist", "generate_subscripts"}


class _AcrossUsers(Exception):
    """Raised where a query may mix users' rows. Its text completes the sentence "The query ..."."""


def require_per_user(config: Config) -> None:
    """Refuses a condition or a query that may read one user's rows together with another's.

    A team can vouch for a query but not for a signal, since `events.query` can do whatever a signal needs.
    """
    for setting, condition in conditions_of(config.events, config.signals).items():
        if cause := crosses_users(f"select 1 from source where ({condition}\n)", user=None):
            raise GistError(
                f"Under privacy.epsilon a condition must look at one row alone, and {setting} {cause}. "
                "Compare with a fixed number instead."
            )
    _require_of_query(config.events, "events", config.events.user)
    if config.users:
        _require_of_query(config.users, "users", config.users.id or config.events.user)


def _require_of_query(source: Events | Users, section: str, user: str) -> None:
    if not source.query or source.query_is_per_user:
        return
    if cause := crosses_users(source.query, user):
        raise GistError(
            f"Under privacy.epsilon no user's rows may change how another's are read, and {section}.query {cause}. "
            f"Make it work row by row, or group and partition it by {user}. If you are sure that it keeps each "
            f"user apart, set {section}.query_is_per_user = true, which the release's report then states."
        )


def crosses_users(query: str, user: str | None) -> str | None:
    """Why the query cannot be shown to keep users apart, if so. `user` is its column of user ids."""
    try:
        _check_query(_parsed(query), user.casefold() if user else user, {})
    except _AcrossUsers as cause:
        return str(cause)
    return None


def _parsed(query: str) -> Node:
    with Warehouse() as database:
        tree = json.loads(database.value("select json_serialize_sql($query::varchar)", query=query))
    if tree["error"] or len(tree["statements"]) != 1:
        raise _AcrossUsers("is not one select that DuckDB can parse")
    return tree["statements"][0]["node"]


def _check_query(node: Node, user: str | None, ctes: dict[str, bool]) -> bool:
    """Raises if the query may mix users, and returns whether its rows still hold the user's id under that name.

    `ctes` says the same of each named query.
    """
    for cte in node["cte_map"]["map"]:
        ctes = ctes | {cte["key"].casefold(): _check_query(cte["value"]["query_node"], user, ctes)}
    modifiers = {modifier["type"]: modifier for modifier in node["modifiers"]}
    if node.get("sample") or modifiers.keys() - {"ORDER_MODIFIER", "DISTINCT_MODIFIER"}:
        raise _AcrossUsers("takes a limit or a sample of the rows")
    if node["type"] == "SET_OPERATION_NODE" and node["setop_type"].startswith("UNION"):
        parts = [_check_query(child, user, ctes) for child in node["children"]]
        return all(parts) and node["setop_type"] == "UNION_BY_NAME"  # by position, it may be another column
    if node["type"] != "SELECT_NODE":
        raise _AcrossUsers("compares the rows of two selects, or is recursive")

    return _check_select(node, modifiers, user, ctes)


def _check_select(node: Node, modifiers: dict[str, Node], user: str | None, ctes: dict[str, bool]) -> bool:
    has_user = _check_table(node["from_table"], user, ctes)
    selected = node["select_list"]
    is_redefined = any(_redefines(column, user) for column in selected)

    def is_by_user(expressions: list[Node]) -> bool:
        return has_user and not is_redefined and any(_is_column(expression, user) for expression in expressions)

    if node["aggregate_handling"] == "FORCE_AGGREGATES":  # group by all
        is_grouped = is_by_user(selected)
    else:
        sets = [[node["group_expressions"][index] for index in indexes] for indexes in node["group_sets"]]
        is_grouped = bool(sets) and all(map(is_by_user, sets))
    distinct_on = modifiers.get("DISTINCT_MODIFIER", {}).get("distinct_on_targets")
    if (node["group_sets"] and not is_grouped) or (distinct_on and not is_by_user(distinct_on)):
        raise _AcrossUsers("groups the rows of several users")
    clauses = {name: part for name, part in node.items() if name not in ("cte_map", "from_table")}
    for expression in _nodes(clauses):
        if expression.get("class") == "WINDOW":
            if not is_by_user(expression["partitions"]):
                raise _AcrossUsers(f"has a window ({expression['function_name']}) over the rows of several users")
        elif not (is_grouped and expression.get("function_name", "").casefold() in _functions()["aggregate"]):
            _check_row_by_row(expression)
    keeps_user = any(_is_column(column, user) or column["class"] == "STAR" for column in selected)
    return has_user and not is_redefined and keeps_user


def _check_table(table: Node, user: str | None, ctes: dict[str, bool]) -> bool:
    keeps_names = not table.get("column_name_alias")
    if table.get("sample"):
        raise _AcrossUsers("takes a sample of the rows")
    if table["type"] == "BASE_TABLE":
        return ctes.get(table["table_name"].casefold(), True) and keeps_names
    if table["type"] == "SUBQUERY":
        return _check_query(table["subquery"]["node"], user, ctes) and keeps_names
    if table["type"] == "JOIN" and table["right"].get("function", {}).get("function_name") in _LIST_FUNCTIONS:
        for expression in _nodes([table["right"], table.get("condition")]):  # a row's own list
            _check_row_by_row(expression)
        return _check_table(table["left"], user, ctes)
    if table["type"] == "JOIN":
        raise _AcrossUsers("has a join, whose other side may hold other users' rows")
    raise _AcrossUsers("reads something other than one table")


def _check_row_by_row(node: Node) -> None:
    kind, name = node.get("class"), node.get("function_name", "").casefold()
    if kind and kind not in _ROW_BY_ROW:
        raise _AcrossUsers(f"has a {kind.lower()}")
    if kind == "FUNCTION" and name in _functions()["aggregate"]:
        raise _AcrossUsers(f"takes {name}() over the rows of several users")
    if kind == "FUNCTION" and name not in _functions()["scalar"] | _LIST_FUNCTIONS:
        raise _AcrossUsers(f"calls {name}(), which may depend on other rows")


def _is_column(node: Node, name: str | None) -> bool:
    is_renamed = node.get("alias", "").casefold() not in ("", name)
    return (
        node["class"] == "COLUMN_REF"
        and node["column_names"][-1].casefold() == name
        and not is_renamed
        and len(node["column_names"]) <= 2
    )


def _redefines(node: Node, user: str | None) -> bool:
    """Whether the name of the user's column may stand for something else after this part of a select list."""
    if node["class"] == "STAR":
        changes = json.dumps([node.get(name) for name in ("replace_list", "rename_list")]).casefold()
        return json.dumps(user) in changes
    return node.get("alias", "").casefold() == user and not _is_column(node, user)


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        for child in tree.values():
            yield from _nodes(child)
    elif isinstance(tree, list):
        for child in tree:
            yield from _nodes(child)


@functools.cache
def _functions() -> dict[str, set[str]]:
    """Lists DuckDB's aggregate and scalar functions.

    A macro counts as an aggregate where it holds one, and as neither where it holds a select.
    """
    with Warehouse() as database:
        rows = database.rows("select function_name, function_type, stability, macro_definition from duckdb_functions()")
    aggregates = {name for name, kind, *_ in rows if kind == "aggregate"}
    aggregates |= {name for name, *_, body in rows if aggregates & set(re.findall(r"(\w+)\"?\(", body or ""))}
    unsteady = {name for name, _, stability, body in rows if stability == "VOLATILE" or "SELECT" in (body or "")}
    scalars = {name for name, kind, *_ in rows if kind in ("scalar", "macro")}
    return {"aggregate": aggregates, "scalar": scalars - aggregates - unsteady}
