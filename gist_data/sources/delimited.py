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
    """Column names match whatever their case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def line_too_long(name: str) -> GistError:
    return GistError(
        f"A line of {name} is longer than the limit of {MAX_LINE_BYTES:,} bytes. Give it one record a line."
    )


def find_layout(path: Path, source: Source, wanted: Sequence[str], section: str, notes: list[str]) -> Layout | None:
    """None when the file is empty.

    The header is the line that names most of the wanted columns, or else the first as wide as the rows below it.
    """
    with path.open(encoding="utf-8", newline="\n") as file:
        lines = list(itertools.islice(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), _HEAD_LINES))
    if any(len(line) > MAX_LINE_BYTES for line in lines):
        raise line_too_long(path.name)
    if not (filled := [(number, line.rstrip("\n")) for number, line in enumerate(lines) if line.strip(' \t\n,;|"')]):
        return None
    folded, candidates = {fold(name) for name in source.columns or wanted}, []
    for separator in [source.separator.replace("\\t", "\t")] if source.separator else _SEPARATORS:
        rows = {
            number: _cells(line, separator, '"' if source.quote is None else source.quote) for number, line in filled
        }
        widths = list(map(len, rows.values()))
        width = len(source.columns) if source.columns else max(set(widths), key=lambda own: (widths.count(own), own))
        regularity = widths.count(width) / len(widths) if width > 1 else 0
        full = [number for number, cells in rows.items() if len(cells) == width and 2 * sum(map(bool, cells)) > width]
        for number in list(rows)[:_MAX_TITLE_LINES]:
            named = len(folded & set(map(fold, rows[number])))
            candidates.append(((named, round(regularity, 1), number in full, width, -number), separator, rows, full))
    (named, evenness, _, _, place), separator, rows, full = max(candidates, key=lambda candidate: candidate[0])
    number, cells = -place, rows[-place]

    if source.columns:
        names, has_header = tuple(source.columns), named == len(folded)
        if has_header and len(cells) == len(names) == len(folded):  # in the file's own order
            names = tuple(sorted(names, key=lambda name: list(map(fold, cells)).index(fold(name))))
        if not has_header and not evenness and len(names) > 1:
            raise GistError(
                f"{section}.columns names {len(names)} columns, but the rows of {path.name} do not have that many. "
                f"Name every column, and check {section}.separator."
            )
    else:
        below = [own for own in rows.values() if own != cells]
        recurs = any(cell and cell in own[index : index + 1] for own in below for index, cell in enumerate(cells))
        has_header = bool(named) or not (recurs or any(map(_A_VALUE.fullmatch, cells)))
        names = tuple((has_header and " ".join(cell.split())) or f"column_{i + 1}" for i, cell in enumerate(cells))
        if repeated := [name for name in names if [other.lower() for other in names].count(name.lower()) > 1]:
            raise GistError(f"The header of {path.name} has two columns named '{repeated[0]}'. Rename one.")
    if has_header and (above := [own for own in full if own < number]):
        notes.append(
            f"{path.name} has {len(above)} full rows above its header on line {number + 1}. They are not read."
        )
    quote, escape = _quoting(path, separator, source)
    if quote == '"' and (line := _swallowing_line(path, separator)):
        notes.append(f"In {path.name}, a field on line {line} seems to hold whole rows. Check the quotation marks.")
    return Layout(separator, quote, escape, names, (number + 1) * has_header, has_header)


def _swallowing_line(path: Path, separator: str) -> int | None:
    """Two stray quotation marks make the rows between them one valid field."""
    between = re.escape(separator)
    opens_a_row = rf"\n[\w@.-]++{between}(?!\s|\d{{3}}[ .])"
    pattern = rf'{between}"(?!{between}|\n)[^"\n]*+(?:\n[^"\n]*+)*?{opens_a_row}'
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = next((found.start() for found in re.finditer(pattern.encode(), text)), None)
        return None if start is None else text[:start].count(b"\n") + 1


def _quoting(path: Path, separator: str, source: Source) -> tuple[str, str]:
    """The quote and its escape, from the whole file.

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
    quote = ('"' if quotes else "") if source.quote is None else source.quote
    return quote, quote and (source.escape or ("\\" if is_spark else quote))


def _cells(line: str, separator: str, quote: str) -> list[str]:
    if quote and quote in line and len(line) < csv.field_size_limit():
        cells = next(
            csv.reader([line.replace(separator, "\x1f")], delimiter="\x1f", quotechar=quote, skipinitialspace=True)
        )
        return [cell.replace("\x1f", separator).strip() for cell in cells]
    return [cell.strip() for cell in line.split(separator)]
