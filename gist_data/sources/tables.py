"""Opens a team's files as one DuckDB view, whatever their format. Text formats give text columns."""

import dataclasses
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from gist_data.config import Source
from gist_data.engine.warehouse import Warehouse, identifier, literal
from gist_data.errors import GistError, suggest
from gist_data.sources.delimited import Layout, find_layout, fold
from gist_data.sources.locate import File
from gist_data.sources.staging import CONFIGURED_SECTIONS, MAX_LINE_BYTES, stage

VIEW = "source_rows"
_HEAD_LINES = 200


@dataclass
class Table:
    """The view `VIEW` in a database, and what is known of the files behind it."""

    database: Warehouse
    section: str
    types: dict[str, str]
    layout: Layout | None
    files_without: dict[str, int] = field(default_factory=dict)  # by folded name, for columns that only some files have

    @property
    def columns(self) -> list[str]:
        """Those that hold plain values."""
        return [name for name, kind in self.types.items() if not kind.startswith(("STRUCT", "MAP"))]

    def find(self, name: str) -> str | None:
        return name if name in self.types else next((c for c in self.types if fold(c) == fold(name)), None)

    def column(self, name: str, setting: str) -> str:
        """The column that a setting names, as the file spells it."""
        if (found := self.find(name)) in self.columns:
            return str(found)
        if found:
            inner = next((f", such as '{own}'," for own in self.columns if own.startswith(f"{found}.")), "")
            raise GistError(
                f"{setting} names '{name}', which is nested. Name one field{inner} or use {self.section}.query."
            )
        if self.section not in CONFIGURED_SECTIONS:
            raise GistError(f"{self.section}.path needs a header with the column '{name}'. Add or rename one.")
        if self.layout and not self.layout.has_header and self.layout.columns[0] == "column_1":
            fix = f"The file seems to have no header: name its {len(self.types)} columns in {self.section}.columns."
        elif len(self.types) == 1:
            fix = f"The file reads as a single column: set {self.section}.separator."
        else:
            fix = suggest(name, self.types)
        raise GistError(f"{setting} names the column '{name}', which {self.section}.path does not have. {fix}")

    def text(self, column: str) -> str:
        """SQL for the column as trimmed text, null when empty. A list's entries are joined."""
        name, kind = identifier(column), self.types[column]
        if kind.endswith("[]"):
            return f"nullif(array_to_string({name}, ', '), '')"
        return f"nullif(trim({name}::varchar), '')"

    def id(self, column: str) -> str:
        """SQL for the column as an id. 12.0 is 12, since tools turn whole numbers with gaps into floats."""
        if "INT" in self.types[column]:
            return f"{identifier(column)}::varchar"
        text = self.text(column)
        return rf"case when ends_with({text}, '.0') then regexp_replace({text}, '^(\d+)\.0$', '\1') else {text} end"

    def is_blank(self) -> str:
        """SQL that holds for a row of empty cells, or for a header that is repeated further down."""
        if not self.layout:
            return "false"
        names = self.layout.columns
        empty = " and ".join(f"nullif(trim({identifier(name)}), '') is null" for name in names if name in self.types)
        header = " and ".join(f"{identifier(name)} = {literal(name)}" for name in names[:3] if name in self.types)
        return f"coalesce(({empty}) or ({header}), false)" if empty and header else "false"

    def rename(self, names: dict[str, str]) -> None:
        """Gives every column of a file without a header its new name."""
        columns = ", ".join(f"{identifier(old)} as {identifier(new)}" for old, new in names.items())
        self.database.rows(f"create or replace view {VIEW} as select {columns} from source")
        self.types = self.database.columns(VIEW)
        self.layout = self.layout and dataclasses.replace(self.layout, columns=tuple(names.values()))

    def malformed_lines(self) -> list[int]:
        """The lines that the last full scan could not split into the right columns."""
        if not self.database.value("select count(*) from duckdb_tables() where table_name = 'reject_errors'"):
            return []
        rejects = self.database.rows(
            """
            select line, any_value(error_type::varchar order by error_type::varchar desc) from reject_errors
            where regexp_matches(csv_line, '[^\\s,;|"]') group by scan_id, file_id, line order by line
            """
        )
        for line, kind in rejects:
            if kind == "UNQUOTED VALUE":  # an open quote can swallow any number of later rows
                raise GistError(
                    f"Line {line} of {self.section}.path has a quotation mark that does not close its field. "
                    f'Mend the line, or set {self.section}.quote = "" if the file does not quote fields.'
                )
            if kind.startswith("LINE SIZE"):
                raise _line_too_long(self.section)
        return [line for line, _ in rejects]

    def forget_malformed_lines(self) -> None:
        self.database.rows("drop table if exists reject_errors; drop table if exists reject_scans")


def open_table(
    database: Warehouse, files: Sequence[File], source: Source, *, section: str, wanted: Sequence[str], scratch: Path
) -> Table | None:
    """The files as a table, or None when they hold nothing. A user's query sees them as `source`."""
    formats = {source.format or file.format for file in files}
    if len(formats) > 1:
        raise GistError(f"{section}.path mixes {' and '.join(sorted(formats))} files. Narrow it with a glob.")
    layouts: list[Layout] = []
    holders: Counter[str] = Counter()
    with reading(section):
        match formats.pop():
            case "duckdb":
                scans = [_attach(database, files, source, section)]
            case "parquet":
                database.reach(files[0].url)
                scans = [f"select * from read_parquet({_list([file.url for file in files])}, union_by_name = true)"]
                names = f"select distinct file_name, name from parquet_schema({_list([file.url for file in files])})"
                holders.update(fold(name) for _, name in database.rows(names))
            case text_format:
                copies = [stage(file, source, scratch / f"{section}{i}", section) for i, file in enumerate(files)]
                if text_format == "csv":
                    by_layout = _by_layout(copies, source, wanted, section)
                    layouts, scans = list(by_layout), _csv_scans(by_layout)
                    holders.update(fold(name) for own in layouts for name in own.columns * len(by_layout[own]))
                else:
                    scans = _json_scans(database, copies)
        if not scans:
            return None
        database.rows(f"create or replace view source as {' union all by name '.join(scans)}")
    query = (source.query or "from source").rstrip("; \n")
    try:
        database.rows(f"create or replace view {VIEW} as select * from ({query}\n)")
    except duckdb.Error as error:
        raise GistError(f"{section}.query cannot run: {first_line(error)} It reads the files as `source`.") from None
    if nested := list(_nested_fields(database, f"({query}\n)")):
        database.rows(f"create or replace view {VIEW} as select *, {', '.join(nested)} from ({query}\n)")
    most = max(holders.values(), default=0)
    files_without = {name: most - count for name, count in holders.items() if count < most}
    layout = layouts[0] if layouts and not source.query else None
    return Table(database, section, database.columns(VIEW), layout, files_without)


def _nested_fields(database: Warehouse, relation: str, path: tuple[str, ...] = ()) -> Iterator[str]:
    """SQL that gives each field of a nested object a column of its own, named like `user.id`."""
    for name, kind in database.columns(relation).items():
        if kind.startswith("STRUCT") and not kind.endswith("]"):
            yield from _nested_fields(database, f"(select unnest({identifier(name)}) from {relation})", (*path, name))
        elif path:
            yield f"{'.'.join(map(identifier, (*path, name)))} as {identifier('.'.join((*path, name)))}"


@contextmanager
def reading(section: str) -> Iterator[None]:
    """Turns DuckDB's complaints about a file into ours. Its own can quote a row, so values are masked."""
    try:
        yield
    except duckdb.Error as error:
        if re.search(r"maximum_object_size|[Mm]aximum line size", str(error)):
            raise _line_too_long(section) from None
        cause = first_line(error)
        if not re.search(r"Parquet|magic bytes|JSON in file", cause):
            cause = re.sub(r"\d+", "#", re.sub(r"""(['"]).*\1""", "…", cause))
        raise GistError(f"{section}.path cannot be read: {cause} Check the file and its settings.") from None


def first_line(error: Exception) -> str:
    return re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0]).rstrip(".!") + "."


def _line_too_long(section: str) -> GistError:
    return GistError(
        f"A line of {section}.path is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
        "Check that the file has one record a line."
    )


def _list(paths: Sequence[str | Path]) -> str:
    """DuckDB takes each path for a glob, so its special characters are escaped."""
    return "[" + ", ".join(literal(re.sub(r"([\[*?])", r"[\1]", str(path))) for path in paths) + "]"


def _struct(types: dict[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in types.items()) + "}"


def _attach(database: Warehouse, files: Sequence[File], source: Source, section: str) -> str:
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
        return f"select * from {tables[source.table]}"
    if not source.table and tables and (len(tables) == 1 or source.query):
        return f"select * from {next(iter(tables.values()))}"
    raise GistError(f"Set {section}.table to a table of {files[0].name}. {suggest(source.table or '', tables)}")


def _by_layout(copies: list[Path], source: Source, wanted: Sequence[str], section: str) -> dict[Layout, list[Path]]:
    by_layout = defaultdict(list)
    for copy in copies:
        with copy.open(encoding="utf-8", newline="\n") as file:
            head = list(itertools.islice(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), _HEAD_LINES))
        if any(len(line) > MAX_LINE_BYTES for line in head):
            raise _line_too_long(section)
        if layout := find_layout([line.rstrip("\n") for line in head], source, wanted, section):
            by_layout[layout].append(copy)
    return by_layout


def _csv_scans(by_layout: dict[Layout, list[Path]]) -> list[str]:
    spellings: dict[str, str] = {}  # files may spell one column differently
    scans = []
    for layout, copies in by_layout.items():
        names = [spellings.get(fold(name), name) for name in layout.columns]
        spellings |= {fold(name): name for name in names}
        scans.append(
            f"""select * from read_csv(
                {_list(copies)}, auto_detect = false, header = false, skip = {layout.skipped_lines},
                delim = {literal(layout.separator)}, quote = {literal(layout.quote)}, escape = {literal(layout.quote)},
                columns = {_struct(dict.fromkeys(names, "varchar"))}, new_line = '\\n', store_rejects = true,
                max_line_size = {MAX_LINE_BYTES}, hive_partitioning = {"=" in copies[0].parent.name}
            )"""
        )
    return scans


def _json_scans(database: Warehouse, copies: list[Path]) -> list[str]:
    by_shape = defaultdict(list)
    for copy in copies:
        with copy.open(encoding="utf-8") as file:
            head = file.read(MAX_LINE_BYTES).lstrip()
        if head.startswith("["):
            by_shape["format = 'array'"].append(copy)
        elif re.match(r"\{\s*\n", head):
            by_shape["format = 'unstructured'"].append(copy)
        elif head:  # a broken line becomes a row of nulls, which is counted
            by_shape["format = 'newline_delimited', ignore_errors = true"].append(copy)
    scans = []
    for options, paths in by_shape.items():
        scan = f"read_json({_list(paths)}, {options}, maximum_object_size = {MAX_LINE_BYTES}"
        found = database.columns(f"{scan}, sample_size = -1, union_by_name = true, hive_partitioning = false)")
        if list(found) != ["json"]:
            types = {
                name: kind if re.search(r"\[\]$|^STRUCT|^MAP", kind) else "varchar" for name, kind in found.items()
            }
            scans.append(f"select * from {scan}, columns = {_struct(types)})")
    return scans
