"""For each format, the SQL that reads its files. Text formats give text columns."""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gist_data.config import Source
from gist_data.engine.warehouse import Warehouse, identifier, literal
from gist_data.errors import GistError, suggest
from gist_data.sources.delimited import Layout, find_layout, fold
from gist_data.sources.int96 import int96_in_utc
from gist_data.sources.locate import File
from gist_data.sources.staging import MAX_LINE_BYTES

# DuckDB's guesses for a nested field that could change its text. Outside quotes, a type is never followed by a space.
_GUESSED_TYPE = re.compile(r'("(?:[^"]|"")*")|(?<= )(?:JSON|UUID|DATE|TIME|TIMESTAMP(?: WITH TIME ZONE)?)(?=[,)\[])')
_HEAD_LINES = 200
_JSON_LIMITS = f"compression = 'uncompressed', maximum_object_size = {MAX_LINE_BYTES}"


@dataclass
class Scans:
    selects: list[str]
    columns_by_file: list[tuple[str, set[str]]] = field(default_factory=list)  # folded, where the format tells
    layout: Layout | None = None


def duckdb_scans(database: Warehouse, files: Sequence[File], source: Source, section: str) -> Scans:
    if len(files) > 1 or "://" in files[0].url:
        raise GistError(f"{section}.path must name one local DuckDB file.")
    database.rows(f"attach if not exists {literal(files[0].url)} as {section}_file (read_only)")
    database.rows(f"set search_path = 'memory.main,{section}_file.main'")
    tables = {
        name if schema == "main" else f"{schema}.{name}": f"{section}_file.{identifier(schema)}.{identifier(name)}"
        for schema, name in database.rows(
            f"select table_schema, table_name from information_schema.tables where table_catalog = '{section}_file'"
        )
    }
    if source.table in tables:
        return Scans([f"select * from {tables[source.table]}"])
    if not source.table and tables and (len(tables) == 1 or source.query):
        return Scans([f"select * from {next(iter(tables.values()))}"])
    raise GistError(f"Set {section}.table to a table of {files[0].name}. {suggest(source.table or '', tables)}")


def parquet_scans(database: Warehouse, files: Sequence[File]) -> Scans:
    database.reach(files[0].url)
    paths = _list([file.url for file in files])
    names = dict(database.rows(f"select file_name, list(name)[2:] from parquet_schema({paths}) group by 1 order by 1"))
    scans = Scans([], [(Path(path).name, set(map(fold, file_columns))) for path, file_columns in names.items()])
    for columns, alike in _by_spelling(names, int96_in_utc(database, paths)).items():
        hive = "" if _folders_add_columns(alike[0], names[alike[0]]) else ", hive_partitioning = false"
        scans.selects.append(f"select {columns} from read_parquet({_list(alike)}, union_by_name = true{hive})")
    return scans


def csv_scans(copies: list[Path], source: Source, wanted: Sequence[str], section: str, notes: list[str]) -> Scans:
    by_layout, scans = defaultdict(list), Scans([])
    for copy in copies:
        if layout := find_layout(copy, source, wanted, section, notes):
            by_layout[layout].append(copy)
            scans.columns_by_file.append((copy.name, set(map(fold, layout.columns))))
            if scans.layout is None:
                scans.layout = layout
    spellings: dict[str, str] = {}  # files may spell one column differently
    for layout, paths in by_layout.items():
        names = [spellings.get(fold(name), name) for name in layout.columns]
        spellings |= {fold(name): name for name in names}
        scans.selects.append(
            f"""select * from read_csv(
                {_list(paths)}, auto_detect = false, header = false, skip = {layout.skipped_lines},
                delim = {literal(layout.separator)}, quote = {literal(layout.quote)}, escape = {literal(layout.escape)},
                columns = {_struct(dict.fromkeys(names, "varchar"))}, new_line = '\\n', store_rejects = true,
                compression = 'none', max_line_size = {MAX_LINE_BYTES},
                hive_partitioning = {"=" in paths[0].parent.name and _folders_add_columns(paths[0], names)}
            )"""
        )
    return scans


def json_scans(database: Warehouse, copies: list[Path], section: str) -> Scans:
    by_shape, scans = defaultdict(list), Scans([])
    for copy in copies:
        if shape := _json_shape(copy, section):
            by_shape[shape].append(copy)
    groups = []
    for shape, paths in by_shape.items():
        keys: dict[str, list[str]] = {str(path): [] for path in paths}
        if len(copies) > 1:
            keys |= dict(
                database.rows(
                    f"select filename, list(distinct key) from (select filename, unnest(json_keys(json)) as key from "
                    f"read_json_objects({_list(paths)}, {shape}, {_JSON_LIMITS}, filename = true)) group by all"
                )
            )
            scans.columns_by_file += [(Path(path).name, set(map(fold, file_keys))) for path, file_keys in keys.items()]
        groups += [(shape, *group) for group in _by_spelling(keys, {}).items()]
    for shape, columns, alike in groups:
        scan = f"read_json({_list(alike)}, {shape}, records = true, {_JSON_LIMITS}"
        found = database.columns(
            f"{scan}, sample_size = -1, union_by_name = true, hive_partitioning = false, "
            "field_appearance_threshold = 0, map_inference_threshold = 1000)"
        )
        types = {name: _as_text_type(kind) for name, kind in found.items()}
        hive = "" if _folders_add_columns(alike[0], found) else ", hive_partitioning = false"
        scans.selects.append(f"select {columns} from {scan}, columns = {_struct(types)}{hive})")
    return scans


def _as_text_type(kind: str) -> str:
    """Makes a plain column text. In a nested one, only the guessed types that could change a value become text."""
    if not kind.endswith((")", "]")):
        return "varchar"
    return _GUESSED_TYPE.sub(lambda match: match[1] or "VARCHAR", f" {kind}")


def _by_spelling(names_by_path: Mapping[str, Collection[str]], replacing: Mapping[str, str]) -> dict[str, list[str]]:
    """Groups the paths by the SQL that spells their columns as the first file with each column does."""
    first: dict[str, str] = {}
    groups = defaultdict(list)
    for path, names in names_by_path.items():
        others = sorted(name for name in names if first.setdefault(fold(name), name) not in names)
        renames = ", ".join(f"{identifier(name)} as {identifier(first[fold(name)])}" for name in others)
        groups["*" + replacing.get(path, "") + (f" rename ({renames})" if renames else "")].append(path)
    return groups


def _folders_add_columns(path: str | Path, names: Collection[str]) -> bool:
    """Whether Hive partitions may become columns.

    They may not if one is named like a column of the file, whose values DuckDB would then replace.
    """
    return set(map(fold, names)).isdisjoint(fold(part.partition("=")[0]) for part in Path(path).parts if "=" in part)


def _json_shape(path: Path, section: str) -> str | None:
    with path.open(encoding="utf-8") as file:
        head = file.read(MAX_LINE_BYTES).strip()
    if re.fullmatch(r"(\[\s*\])?", head):
        return None
    if re.match(r"\{u?'", head):
        raise GistError(f'{path.name} holds Python literals, and not JSON. Set {section}.format = "python".')
    lines = [line for line in head.split("\n")[:_HEAD_LINES] if line.strip()]
    whole_objects = 0
    for line in lines:
        with contextlib.suppress(ValueError, RecursionError):
            whole_objects += isinstance(json.loads(line), dict)
    if 2 * whole_objects >= len(lines):  # a broken line becomes a row of nulls, which is counted
        return "format = 'newline_delimited', ignore_errors = true"
    return "format = 'array'" if head.startswith("[") else "format = 'unstructured'"


def _list(paths: Sequence[str | Path]) -> str:
    """Writes the paths as a SQL list. DuckDB takes each for a glob, so its special characters are escaped."""
    return "[" + ", ".join(literal(re.sub(r"([\[*?])", r"[\1]", str(path))) for path in paths) + "]"


def _struct(types: dict[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in types.items()) + "}"
