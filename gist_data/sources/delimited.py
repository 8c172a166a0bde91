"""Works out how a CSV file is laid out. DuckDB's own sniffer misreads too much silently."""

import csv
import itertools
import mmap
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gist_data.config import Source
from gist_data.errors import GistError
from gist_data.sources.staging import MAX_LINE_BYTES

_SEPARATORS = (",", "\t", ";", "::", "|")
_HEAD_LINES, _MAX_TITLE_LINES = 200, 30
_A_VALUE = re.compile(r"-?[\d.,:/ -]+|\d{4}-\d\d-\d\d.*")


@dataclass(frozen=True)
class Layout:
    separator: str
    quote: str
    escape: str
    columns: tuple[str, ...]
    skipped_lines: int
    has_header: bool


def fold(name: str) -> str:
    """Folds a column's name, so that names match whatever their case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def line_too_long(name: str) -> GistError:
    return GistError(
        f"A line of {name} is longer than the limit of {MAX_LINE_BYTES:,} bytes. Give it one record a line."
    )


def find_layout(path: Path, source: Source, wanted: Sequence[str], section: str, notes: list[str]) -> Layout | None:
    """Works out the file's separator, quoting and header. Returns None when the file is empty.

    The header is the line that names most of the wanted columns, or else the first as wide as the rows below it.
    """
    with path.open(encoding="utf-8", newline="\n") as file:
        lines = list(itertools.islice(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), _HEAD_LINES))
    if any(len(line) > MAX_LINE_BYTES for line in lines):
        raise line_too_long(path.name)
    filled = {number: line.rstrip("\n") for number, line in enumerate(lines) if line.strip(' \t\n,;|"')}
    if not filled:
        return None
    folded = {fold(name) for name in source.columns or wanted}
    separators = [source.separator.replace("\\t", "\t")] if source.separator else _SEPARATORS
    candidates = [header for separator in separators for header in _candidates(filled, separator, source, folded)]
    best = max(candidates, key=_Candidate.rank)
    number, separator, cells = best.line_number, best.separator, best.rows[best.line_number]

    if source.columns:
        names, has_header = tuple(source.columns), best.named_columns == len(folded)
        if has_header and len(cells) == len(names) == len(folded):  # in the file's own order
            names = tuple(sorted(names, key=lambda name: list(map(fold, cells)).index(fold(name))))
        if not has_header and not best.regularity and len(names) > 1:
            raise GistError(
                f"{section}.columns names {len(names)} columns, but the rows of {path.name} do not have that many. "
                f"Name every column, and check {section}.separator."
            )
    else:
        has_header = bool(best.named_columns) or not _looks_like_data(cells, best.rows)
        titles = [" ".join(cell.split()) if has_header else "" for cell in cells]
        names = tuple(title or f"column_{place}" for place, title in enumerate(titles, start=1))
        lowered = [name.lower() for name in names]
        repeated = [name for name in names if lowered.count(name.lower()) > 1]
        if repeated:
            raise GistError(f"The header of {path.name} has two columns named '{repeated[0]}'. Rename one.")
    above = [line_number for line_number in best.full_lines if line_number < number]
    if has_header and above:
        notes.append(
            f"{path.name} has {len(above)} full rows above its header on line {number + 1}. They are not read."
        )
    quote, escape = _quoting(path, separator, source)
    line = _swallowing_line(path, separator) if quote == '"' else None
    if line:
        notes.append(f"In {path.name}, a field on line {line} seems to hold whole rows. Check the quotation marks.")
    skipped_lines = number + 1 if has_header else 0
    return Layout(separator, quote, escape, names, skipped_lines, has_header)


@dataclass(frozen=True)
class _Candidate:
    """A line that may be the header, if the file is split on this separator."""

    separator: str
    line_number: int
    named_columns: int  # how many of the wanted columns the line names
    regularity: float  # the share of the rows that have the usual width
    width: int
    rows: dict[int, list[str]]  # each line's cells, by its number
    full_lines: list[int]  # the lines that have the usual width and are mostly filled

    def rank(self) -> tuple[int, float, bool, int, int]:
        return self.named_columns, self.regularity, self.line_number in self.full_lines, self.width, -self.line_number


def _candidates(lines: dict[int, str], separator: str, source: Source, wanted: set[str]) -> list[_Candidate]:
    quote = '"' if source.quote is None else source.quote
    rows = {number: _cells(line, separator, quote) for number, line in lines.items()}
    widths = list(map(len, rows.values()))
    if source.columns:
        width = len(source.columns)
    else:
        width = max(set(widths), key=lambda cell_count: (widths.count(cell_count), cell_count))
    regularity = round(widths.count(width) / len(widths), 1) if width > 1 else 0
    full_lines = [number for number, cells in rows.items() if len(cells) == width and 2 * sum(map(bool, cells)) > width]
    candidates = []
    for number in list(rows)[:_MAX_TITLE_LINES]:
        named_columns = len(wanted & set(map(fold, rows[number])))
        candidates.append(_Candidate(separator, number, named_columns, regularity, width, rows, full_lines))
    return candidates


def _looks_like_data(cells: list[str], rows: dict[int, list[str]]) -> bool:
    """Whether a line is data. A header holds no number or date, and its cells do not recur in their columns."""
    other_rows = [row for row in rows.values() if row != cells]
    recurs = any(cell and cell == other for row in other_rows for cell, other in zip(cells, row, strict=False))
    return recurs or any(map(_A_VALUE.fullmatch, cells))


def _swallowing_line(path: Path, separator: str) -> int | None:
    """Finds a line whose quoted field holds whole rows.

    Two stray quotation marks make the rows between them one valid field.
    """
    between = re.escape(separator)
    opens_a_row = rf"\n[\w@.-]++{between}(?!\s|\d{{3}}[ .])"
    pattern = rf'{between}"(?!{between}|\n)[^"\n]*+(?:\n[^"\n]*+)*?{opens_a_row}'
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = next((found.start() for found in re.finditer(pattern.encode(), text)), None)
        return None if start is None else text[:start].count(b"\n") + 1


def _quoting(path: Path, separator: str, source: Source) -> tuple[str, str]:
    """Works out the quote and its escape, from the whole file.

    Files split on tabs or `::` seldom quote. They do if every field that opens with a quotation mark closes with one,
    without swallowing rows. Spark writes \\" inside a field, where no other writer can.
    """
    between = re.escape(separator)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        has_quotes = text.find(b'"') >= 0
        is_spark = (
            has_quotes
            and text.find(b'\\"') >= 0
            and re.search(rf'\\"(?!"|{between}|$)'.encode(), text, re.M) is not None
        )
        inner = r"\\." if is_spark else '""'
        closes = rf'(?:(?:{inner}|[^"\n])*+|(?:{inner}|(?!{between})[^"])*+)"(?:{between}|$)'
        stray = rf'"(?:(?<=^")|(?<={between}"))(?!{closes})'.encode()
        quotes = separator in ",;|" or (has_quotes and re.search(stray, text, re.M) is None)
    quote = source.quote
    if quote is None:
        quote = '"' if quotes else ""
    if not quote:
        return "", ""
    usual_escape = "\\" if is_spark else quote
    return quote, source.escape or usual_escape


def _cells(line: str, separator: str, quote: str) -> list[str]:
    if quote and quote in line and len(line) < csv.field_size_limit():
        cells = next(
            csv.reader([line.replace(separator, "\x1f")], delimiter="\x1f", quotechar=quote, skipinitialspace=True)
        )
        return [cell.replace("\x1f", separator).strip() for cell in cells]
    return [cell.strip() for cell in line.split(separator)]
