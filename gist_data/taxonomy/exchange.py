"""A taxonomy as CSV: the team's own, flat or as paths, or one of ours that was exported and edited.

Ours has a `centre` column, which holds a category's items in place whatever it is renamed to.
"""

import base64
import binascii
import re
from dataclasses import dataclass, replace

import numpy as np

from gist_data.config import MAX_CATEGORIES, MAX_LABEL_CHARACTERS, Source
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.sources.inputs import opened
from gist_data.sources.locate import named
from gist_data.sources.tables import NULL_MARKERS, VIEW, Table
from gist_data.storage.files import csv_cell, csv_text
from gist_data.taxonomy.model import UNASSIGNED_NAME, Category, Centre, Taxonomy
from gist_data.text.embeddings import Embedder

COLUMNS = ("category_id", "category_name", "parent_name", "keywords")
_CENTRE_FORMAT = "v1"
_ID = r"([1-9]\d{0,17})?"
_NO_PARENT = {"", "0", "-1", *NULL_MARKERS}
_SPELLINGS = {
    "id": ("category_id", "id", "topic_id", "unique_id"),
    "name": ("category_name", "name", "category", "topic", "path", "label"),
    "parent": ("parent_name", "parent", "parent_id", "parent_category_id", "parent_category", "parent_code"),
    "keywords": ("keywords", "description"),
    "centre": ("centre",),
}


@dataclass(frozen=True)
class _Row:
    id: str
    name: str
    parent: str
    keywords: str
    centre: str


def taxonomy_csv(taxonomy: Taxonomy, model: str) -> str:
    def cell(centre: Centre) -> str:
        vector = base64.b64encode(centre.vector.astype("<f2").tobytes()).decode()
        return f"{_CENTRE_FORMAT} {centre.floor} {vector} {model}"

    rows = []
    for category in taxonomy.categories:
        cells = [cell(centre) for centre in taxonomy.centres if centre.category_id == category.id]
        # A category has one row for each centre, and one row with an empty cell if it has none.
        for centre_cell in cells or [""]:
            rows.append((category.id, category.name, category.parent, category.keywords, centre_cell))
    return csv_text((*COLUMNS, "centre"), rows)


def read_taxonomy(location: str, embedder: Embedder | None = None) -> Taxonomy:
    """Rows with one name are one category. Only rows with a centre for this embedder give centres."""
    rows = _read_rows(location)
    _require_within_limits(rows, location)
    invalid_ids = [row.id for row in rows if not re.fullmatch(_ID, row.id)]
    if invalid_ids:
        warn(f"Category ids are whole numbers from 1 up, so these in {location} get new ones: {named(invalid_ids)}.")
        rows = [row if re.fullmatch(_ID, row.id) else replace(row, id="") for row in rows]
    numbered = [row.id for row in rows if row.id]
    next_id = max(map(int, numbered), default=0) + 1
    by_name: dict[tuple[str, str], Category] = {}
    centres = []
    for row in rows:
        parent, name = split_path(row.name, row.parent)
        identity = _identity(row)
        if identity not in by_name:
            by_name[identity] = Category(int(row.id or next_id), name, parent, row.keywords)
            if not row.id:
                next_id += 1
        if row.centre and embedder:
            centre = _read_centre(row, by_name[identity].id, embedder, location)
            if centre:
                centres.append(centre)
    categories = list(by_name.values())
    ids = [category.id for category in categories]
    for number in ids:
        if ids.count(number) > 1:
            raise GistError(f"{location} gives the id {number} to different categories. Give each its own.")
    if embedder and not centres and any(row.centre for row in rows):
        warn(f"{location} was exported with another embedding model, so items are assigned by the names alone.")
    return Taxonomy(_with_distinct_names(categories), centres)


def check_taxonomy(location: str) -> None:
    """Refuses a file that cannot be used, so that a build need not first read the log."""
    _require_within_limits(_read_rows(location), location)


def _require_within_limits(rows: list[_Row], location: str) -> None:
    if not rows:
        raise GistError(f"{location} has no categories. Give it a category_name column with a row for each.")
    for row in rows:
        if max(len(row.name), len(row.parent), len(row.keywords) / 10) > MAX_LABEL_CHARACTERS:
            raise GistError(
                f"In {location}, '{row.name[:40]}' is past the limit of {MAX_LABEL_CHARACTERS:,} characters for a "
                f"name or a parent, or of {10 * MAX_LABEL_CHARACTERS:,} for keywords. Shorten it."
            )
    if (count := len(set(map(_identity, rows)))) > MAX_CATEGORIES:
        raise GistError(f"{location} has {count:,} categories, past the limit of {MAX_CATEGORIES:,}. Use fewer levels.")


def _identity(row: _Row) -> tuple[str, str]:
    parent, name = split_path(row.name, row.parent)
    return parent.casefold() if not row.centre else "", name.casefold()


def _with_distinct_names(categories: list[Category]) -> list[Category]:
    names = [category.name.casefold() for category in categories]
    distinct = []
    for category in categories:
        if category.parent and names.count(category.name.casefold()) > 1:
            distinct.append(replace(category, name=f"{category.name} ({category.parent})"))
        else:
            distinct.append(category)
    return distinct


def _read_rows(location: str) -> list[_Row]:
    wanted = [name for names in _SPELLINGS.values() for name in names]
    with opened(Source(path=location), "taxonomy", wanted) as table:
        cells = [table.text(column) if column else "null" for column in _columns_by_role(table).values()]
        raw_rows = table.database.rows(f"select {', '.join(cells)} from {VIEW} where not {table.is_blank()}")
        malformed = table.malformed_lines()
        if malformed:
            raise GistError(
                f"In the taxonomy, {malformed[0]} has the wrong number of columns. Put names with commas in quotes."
            )
    rows = [_Row(*map(_tidied_cell, raw_row)) for raw_row in raw_rows]
    rows = _with_parents_named([replace(row, id=_whole(row.id)) for row in rows], location)
    for row in rows:
        if not row.name.strip("/ "):
            raise GistError(f"In {location}, the row with the id '{row.id}' has no name. Name it or delete it.")
    return [row for row in rows if not _is_unassigned(row)]


def _tidied_cell(cell: str | None) -> str:
    return csv_cell(" ".join((cell or "").split()))


def _is_unassigned(row: _Row) -> bool:
    return row.id == "0" and row.name.casefold() in (UNASSIGNED_NAME.casefold(), "unmapped")


def _columns_by_role(table: Table) -> dict[str, str | None]:
    """Returns the table's column for each field of `_Row`, or None where it has none."""
    columns = {role: _first_column(table, names) for role, names in _SPELLINGS.items()}
    if not columns["name"]:
        columns["name"] = table.column("category_name", "A taxonomy")
    if not columns["id"]:
        columns["id"] = _column_that_parents_name(table, columns)
    return columns


def _first_column(table: Table, names: tuple[str, ...]) -> str | None:
    for name in names:
        column = table.find(name)
        if column:
            return column
    return None


def _column_that_parents_name(table: Table, columns: dict[str, str | None]) -> str | None:
    """Finds ids under any other heading, such as `code`: they are the column whose values the parents refer to."""
    parent_column, name_column = columns["parent"], columns["name"]
    if not parent_column:
        return None
    parents = f"select {table.text(parent_column)} as stated_parent from {VIEW}"

    def holds_parents(column: str) -> bool:
        values = f"select {table.text(column)} from {VIEW}"
        return bool(table.database.value(f"select count(*) from ({parents}) where stated_parent in ({values})"))

    if name_column and holds_parents(name_column):
        return None
    for column in table.columns:
        if column and column not in columns.values() and holds_parents(column):
            return column
    return None


def _whole(text: str) -> str:
    """Turns `3.0`, as a spreadsheet may write an id, into `3`."""
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


def _with_parents_named(rows: list[_Row], location: str) -> list[_Row]:
    """Where parents are given by their ids, each gets its path of names."""
    by_id = {row.id: row for row in rows if row.id}
    parents = {_whole(row.parent) for row in rows} - _NO_PARENT
    is_exported = any(row.centre for row in rows)
    if is_exported or parents.isdisjoint(by_id):
        look_like_ids = all(map(str.isdecimal, parents)) and parents.isdisjoint(row.name for row in rows)
        if parents and look_like_ids and not is_exported:
            raise GistError(
                f"The parents in {location} are ids that no row has. Name its column of ids 'id', or give names."
            )
        return [replace(row, parent="") if row.parent in _NO_PARENT and not row.centre else row for row in rows]

    def ancestors(row: _Row, seen: tuple[str, ...]) -> list[str]:
        parent = _whole(row.parent)
        if parent in _NO_PARENT or parent == row.id:
            return []
        if parent not in by_id or parent in seen:
            raise GistError(
                f"In {location}, the parent {parent} of '{row.name}' is missing or is its own child. Mend it."
            )
        return [*ancestors(by_id[parent], (*seen, parent)), by_id[parent].name]

    return [replace(row, parent=" > ".join(ancestors(row, ()))) for row in rows]


def split_path(name: str, parent: str) -> tuple[str, str]:
    """Returns the parent and the name. `/Sports/Golf` and `Sports > Golf` are paths, but `AC/DC` is a name."""
    if name.startswith("/"):
        separator = "/"
    elif " > " in name:
        separator = " > "
    else:
        return parent, name
    *ancestors, leaf = [part.strip() for part in name.split(separator) if part.strip()]
    return parent or " > ".join(ancestors), leaf


def _read_centre(row: _Row, category_id: int, embedder: Embedder, location: str) -> Centre | None:
    try:
        version, floor, encoded, model = row.centre.split(" ", 3)
        vector = np.frombuffer(base64.b64decode(encoded, validate=True), dtype="<f2")
        if version != _CENTRE_FORMAT:
            raise GistError(f"{location} was exported by a newer gist-data. Upgrade gist-data.")
        return Centre(category_id, vector, float(floor)) if model == embedder.name else None
    except (ValueError, binascii.Error):
        raise GistError(
            f"In {location}, the centre of '{row.name}' was changed. Restore the cell or empty it."
        ) from None
