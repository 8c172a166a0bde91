"""Opens a team's files as one DuckDB view, whatever their format."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from gist_data.config import Source
from gist_data.engine.warehouse import Warehouse, identifier, literal
from gist_data.errors import GistError, suggest
from gist_data.sources import scans
from gist_data.sources.delimited import Layout, fold, line_too_long
from gist_data.sources.locate import File, named
from gist_data.sources.staging import CONFIGURED_SECTIONS, members, stage

VIEW = "source_rows"
NULL_MARKERS = (
    *("NULL", "null", "Null", "\\N", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", "nil"),
    *("NONE", "none", "NAN", "NaT", "undefined", "Undefined"),
    *("(null)", "(none)", "(not set)", "<null>", "<nil>", "[NULL]", "#NULL!"),
)
_MARKERS_SQL = f"({', '.join(map(literal, NULL_MARKERS))})"
_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}


@dataclass
class Table:
    """The view `VIEW` in a database, and what is known of the files behind it."""

    database: Warehouse
    section: str
    types: dict[str, str]
    layout: Layout | None
    notes: list[str]  # of what was not read
    query: str | None = None  # that makes the view out of `source`

    @property
    def columns(self) -> list[str]:
        """The columns that hold plain values, and not structs or maps."""
        return [name for name, kind in self.types.items() if not kind.startswith(("STRUCT", "MAP"))]

    def find(self, name: str) -> str | None:
        if name in self.types:
            return name
        return next((column for column in self.types if fold(column) == fold(name)), None)

    def column(self, name: str, setting: str, *, may_be_a_list: bool = False) -> str:
        """The column that a setting names, as the file spells it."""
        found = self.find(name)
        if found and self.types[found].endswith("]") and not may_be_a_list:
            raise GistError(
                f"{setting} names '{name}', which is a list. Give each entry a row with {self.section}.query, as in "
                f"'select * replace (unnest({found}) as {found}) from source'."
            )
        if found in self.columns:
            return str(found)
        if found:
            inner = next((f", such as '{field}'," for field in self.columns if field.startswith(f"{found}.")), "")
            raise GistError(
                f"{setting} names '{name}', which is nested. Name one field{inner} or use {self.section}.query."
            )
        if self.section not in CONFIGURED_SECTIONS:
            raise GistError(f"The {self.section} file needs a header with the column '{name}'. Add or rename one.")
        if self.layout and not self.layout.has_header and self.layout.columns[0] == "column_1":
            fix = f"The file seems to have no header: name its {len(self.types)} columns in {self.section}.columns."
        elif self.layout and len(self.types) == 1:
            fix = f"The file reads as a single column: set {self.section}.separator."
        else:
            fix = suggest(name, self.types)
        raise GistError(f"{setting} names the column '{name}', which {self.section}.path does not have. {fix}")

    def text(self, column: str, between: str = ", ") -> str:
        """SQL for the column as trimmed text, null when empty. A list's entries are joined."""
        name, kind = identifier(column), self.types[column]
        as_text = {"BLOB": "decode({})", "JSON": "({} ->> '$')"}.get(kind.removesuffix("[]"), "{}::varchar")
        if kind.endswith("[]"):
            entry = as_text.format("list_entry")
            entries = f"[{entry} for list_entry in {name} if {entry} not in {_MARKERS_SQL}]"
            return f"nullif(array_to_string({entries}, {literal(between)}), '')"
        return f"nullif(trim({as_text.format(name)}), '')"

    def id(self, column: str) -> str:
        """SQL for the column as an id: null for a null marker, and for a number that was rounded, which merges ids.

        12.0 is 12, since tools turn whole numbers with gaps into floats. Accents are composed, since macOS parts them.
        """
        name, kind = identifier(column), self.types[column]
        if "INT" in kind:
            return f"{name}::varchar"
        if kind in _EXACT_BELOW:
            exact = f"if({name} % 1 = 0, {name}::bigint::varchar, {name}::varchar)"
            return f"case when abs({name}) < {_EXACT_BELOW[kind]} then {exact} end"
        text = self.text(column)
        if kind.startswith("DECIMAL"):
            return rf"regexp_replace({text}, '\.0+$', '')"
        if kind == "BLOB":
            text = f"coalesce(try({text}), try({name}::uuid::varchar), lower(hex({name})))"
        tidied = rf"""case
            when {text} in {_MARKERS_SQL} then null
            when regexp_full_match({text}, '-?\d([.,]\d+)?[eE]\+\d+') then null
            when not regexp_full_match({text}, '-?(\d\.\d+[eE]\d+|\d+\.0+)') then nfc_normalize({text})
            when abs({text}::double) >= {_EXACT_BELOW["DOUBLE"]} then null
            when ends_with({text}, '.0') then {text}[:-3]
            else {text}::double::bigint::varchar
        end"""
        if kind != "VARCHAR":
            return tidied
        # Most ids need no tidying, and these tests cost a fifth of it.
        is_plain = f"strlen({name}) > 4 and strlen({name}) = length({name}) and not ends_with({name}, 'ndefined')"
        # A marker starts with a sign, and a number that needs tidying with a digit or a minus.
        is_a_word = f"{name} >= 'a' or {name} >= 'A' and {name} < '['"
        is_whole = f"{name} >= '0' and {name} < ':' and not contains({name}, '.') and not contains({name}, '+')"
        is_plain += f" and not ends_with({name}, ' ') and ({is_a_word} or {is_whole})"
        return f"case when {is_plain} then {name} else {tidied} end"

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
        self.query = f"select {columns} from source"
        self.show_fields([])
        if self.layout:
            self.layout = dataclasses.replace(self.layout, columns=tuple(names.values()))

    def show_fields(self, wanted: Sequence[str]) -> None:
        """Makes the view again, with these fields of its maps and JSON texts as columns."""
        self.types = define_view(self.database, as_relation(self.query or "from source"), wanted)

    def malformed_lines(self) -> list[str]:
        """Lists the lines that the last full scan could not split into the right columns."""
        if not self.database.value("select count(*) from duckdb_tables() where table_name = 'reject_errors'"):
            return []
        rejects = self.database.rows(
            """
            select format('line {} of {}', line, parse_filename(any_value(file_path))), max(error_type::varchar)
            from reject_errors join reject_scans using (scan_id, file_id)
            where regexp_matches(csv_line, '[^\\s,;|"]') group by scan_id, file_id, line order by scan_id, file_id, line
            """
        )
        for place, kind in rejects:
            if kind == "UNQUOTED VALUE":  # an open quote can swallow any number of later rows
                raise GistError(
                    f"In {self.section}.path, {place} has a quotation mark that does not close its field. Mend the "
                    f"line, or set {self.section}.quote = '' if the file does not quote fields, or "
                    f"{self.section}.escape = '\\' if it writes \\\" inside them."
                )
            if kind.startswith("LINE SIZE"):
                raise line_too_long(f"{self.section}.path")
        return [place for place, _ in rejects]

    def forget_malformed_lines(self) -> None:
        self.database.rows("drop table if exists reject_errors; drop table if exists reject_scans")


def open_table(
    database: Warehouse, files: Sequence[File], source: Source, *, section: str, wanted: Sequence[str], scratch: Path
) -> Table | None:
    """Opens the files as a table, or returns None if they hold nothing. A user's query sees them as `source`."""
    notes: list[str] = []
    query = None if any(file.is_query_result for file in files) else source.query
    unpacked = []
    for number, file in enumerate(files):
        unpacked += members(file, scratch / f"archive{number}", notes)
    files = [file for file in unpacked if file.size]
    with reading(section):
        found = _scans(database, files, source, section, wanted, scratch, notes)
        if not found.selects:
            return None
        database.rows(f"create or replace view source as {' union all by name '.join(found.selects)}")
        notes += _notes_on_columns(found.columns_by_file, wanted, section, has_query=bool(query))
        is_json = (source.format or files[0].format) in ("json", "python")
        if query and is_json:
            broken = database.value("select count(*) from source where columns(*) is null")
            if broken:
                notes.append(f"{broken:,} lines of {section}.path are broken or empty. Its query sees them as nulls.")
    try:
        types = define_view(database, as_relation(query or "from source"), wanted)
    except duckdb.Error as error:
        raise GistError(f"{section}.query cannot run: {first_line(error)} It reads the files as `source`.") from None
    return Table(database, section, types, None if query else found.layout, notes, query)


def as_relation(query: str) -> str:
    return "(" + query.rstrip("; \n") + "\n)"


def define_view(database: Warehouse, relation: str, wanted: Sequence[str]) -> dict[str, str]:
    """Makes `VIEW` show the relation with its nested fields, and gives its columns' types."""
    columns = ", ".join(["*", *_nested_fields(database, relation, wanted)])
    database.rows(f"create or replace view {VIEW} as select {columns} from {relation}")
    return database.columns(VIEW)


def _scans(
    database: Warehouse,
    files: list[File],
    source: Source,
    section: str,
    wanted: Sequence[str],
    scratch: Path,
    notes: list[str],
) -> scans.Scans:
    examples = {source.format or file.format: file.name for file in files}
    if len(examples) > 1:
        kinds = " and ".join(f"{kind} ({name})" for kind, name in examples.items())
        raise GistError(f"{section}.path mixes {kinds}. Narrow it with a glob.")
    if not examples:
        return scans.Scans([])
    if "sqlite" in examples:
        raise GistError(f"{section}.path must name one local SQLite file.")
    if "duckdb" in examples:
        return scans.duckdb_scans(database, files, source, section)
    if "parquet" in examples:
        return scans.parquet_scans(database, files)
    copies = [stage(file, source, scratch / f"{section}{n}", section) for n, file in enumerate(files)]
    if "csv" in examples:
        return scans.csv_scans(copies, source, wanted, section, notes)
    return scans.json_scans(database, copies, section)


def _notes_on_columns(
    columns_by_file: list[tuple[str, set[str]]], wanted: Sequence[str], section: str, *, has_query: bool
) -> Iterator[str]:
    """Yields notes on files whose columns differ. One that shares none is refused, unless a query may want it."""
    folded = set(map(fold, wanted))
    fullest, usual = max(columns_by_file, key=lambda file: len(file[1] & folded), default=("", folded))
    strangers = [name for name, columns in columns_by_file if columns.isdisjoint(usual)]
    if strangers:
        message = (
            f"In {section}.path, {named(strangers)} shares no column with {fullest}. If only one has the header, name "
            f"the columns in {section}.columns. If it is another table, narrow the path with a glob."
        )
        if not has_query:
            raise GistError(message)
        yield message
    if has_query:
        return
    for column in wanted:
        lacking = [name for name, columns in columns_by_file if fold(column) not in columns]
        if 0 < len(lacking) < len(columns_by_file):
            yield f"Some files have no column '{column}', so it is empty in {named(lacking)}. Was it renamed?"


def _nested_fields(
    database: Warehouse, relation: str, wanted: Sequence[str], path: tuple[str, ...] = ()
) -> Iterator[str]:
    """Yields SQL that gives each field of a struct a column of its own, named like `user.id`.

    The fields of a map or of JSON text get one only if they are wanted.
    """
    columns = database.columns(relation)
    for name, kind in columns.items():
        value, title = ".".join(map(identifier, (*path, name))), ".".join((*path, name))
        if kind.startswith("STRUCT") and not kind.endswith("]"):
            inner = f"(select unnest({identifier(name)}) from {relation})"
            yield from _nested_fields(database, inner, wanted, (*path, name))
            continue
        if kind.startswith(("MAP", "JSON", "VARCHAR")) and not kind.endswith("]"):
            as_json = f"try_cast({value} as json)" if kind == "VARCHAR" else f"to_json({value})"
            fields = [field for field in wanted if field.startswith(f"{title}.") and field not in columns]
            for field in dict.fromkeys(fields):
                pointer = field.removeprefix(title).replace(".", "/")
                yield f"({as_json} ->> {literal(pointer)}) as {identifier(field)}"
        if path and (kind.endswith("]") or not kind.startswith(("MAP", "JSON"))):
            yield f"{value} as {identifier(title)}"


@contextmanager
def reading(section: str) -> Iterator[None]:
    """Turns DuckDB's complaints about a file into ours. Its own can quote a row, so values are masked."""
    try:
        yield
    except duckdb.Error as error:
        if re.search(r"maximum_object_size|[Mm]aximum line size", str(error)):
            raise line_too_long(f"{section}.path") from None
        cause = first_line(error)
        if re.search(r"Parquet|magic bytes|JSON in file", cause):
            cause = re.sub(r"""(?<=["'])/\S*/gist-data-\S*/""", "", cause)  # of our own copy
        elif "decode" in cause:
            cause = "a binary column that is used as text is not UTF-8."
        else:
            cause = re.sub(r"\d+", "#", re.sub(r"""(['"]).*\1""", "…", cause))
        raise GistError(f"{section}.path cannot be read: {cause} Check the file and its settings.") from None


def first_line(error: Exception) -> str:
    return re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0]).rstrip(".!") + "."
