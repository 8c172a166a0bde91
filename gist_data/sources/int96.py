"""Spark and Hive store a time as INT96, in UTC. That type has no mark for it, so DuckDB reads it as a local time."""

from collections.abc import Iterator

from gist_data.engine.warehouse import Warehouse, identifier

Field = tuple[str, str | None, int | None, str | None]  # its name, type, number of children and repetition


def int96_in_utc(database: Warehouse, paths: str) -> dict[str, str]:
    """Returns a `replace` clause for each file with such times, to give them their zone. `paths` is a SQL list."""
    schemas = database.rows(
        f"""
        select file_name, list((name, type, num_children, repetition_type))[2:] from parquet_schema({paths})
        group by file_name having bool_or(type = 'INT96')
        """
    )
    if not schemas:
        return {}
    # Impala stores local times, which need no change.
    local = database.rows(f"select file_name from parquet_file_metadata({paths}) where created_by ilike 'impala%'")
    clauses = {}
    for path, schema in schemas:
        fields = iter(schema)
        changes = []
        for field in fields:
            if sql := _in_utc(field, fields, ""):
                changes.append(f"{sql} as {identifier(field[0])}")
        if changes and (path,) not in local:
            clauses[path] = f" replace ({', '.join(changes)})"
    return clauses


def _in_utc(field: Field, following: Iterator[Field], parent: str) -> str | None:
    """Returns SQL for the field with its INT96 times in UTC, or None if it has none.

    It takes the field's children from `following`. A time inside a list is left, since it cannot be an event's.
    """
    name, kind, child_count, repetition = field
    value, changes = parent + identifier(name), []
    for _ in range(child_count or 0):
        child = next(following)
        if sql := _in_utc(child, following, f"{value}."):
            changes.append(f"{identifier(child[0])} := {sql}")
    if repetition == "REPEATED":
        return None
    if changes:
        return f"struct_update({value}, {', '.join(changes)})"
    return f"make_timestamptz(epoch_us({value}))" if kind == "INT96" else None
