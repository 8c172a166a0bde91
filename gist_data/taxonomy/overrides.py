"""A team's corrections to single labels, read from `taxonomy.overrides`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gist_data.config import Source
from gist_data.display.progress import warn
from gist_data.errors import GistError, suggest
from gist_data.sources.inputs import Input, opened
from gist_data.sources.locate import locate, named
from gist_data.sources.tables import NULL_MARKERS, VIEW, Table
from gist_data.storage.files import csv_cell
from gist_data.taxonomy.exchange import split_path
from gist_data.taxonomy.model import UNASSIGNED_NAME, Labels

REVIEW_FORMAT = 1
TEXT_CHARACTERS = 300
_SPELLINGS = {
    "item_id": ("item_id", "id", "item", "video_id"),
    "category": ("category", "category_name", "label", "category_id"),
    "text": ("text",),
    "made_from": ("made_from",),
    "format_version": ("format_version",),
}
_UNSURE = {"", "unsure", UNASSIGNED_NAME.casefold(), *(marker.casefold() for marker in NULL_MARKERS)}
_ROUNDED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d+")


@dataclass(frozen=True)
class Override:
    """A row of the file. `text` finds the item where a spreadsheet has changed its id."""

    item_id: str
    category: str
    text: str
    made_from: str


def read_overrides(location: str) -> list[Override]:
    wanted = [name for names in _SPELLINGS.values() for name in names]
    found = Input(locate(location, "taxonomy.overrides"))
    with opened(Source(path=location), "overrides", wanted, found) as table:
        columns = {role: next(filter(None, map(table.find, names)), None) for role, names in _SPELLINGS.items()}
        columns["item_id"] = columns["item_id"] or _only_other_column(table, columns["category"])
        for role in ("item_id", "category"):
            columns[role] = table.column(columns[role] or role, "taxonomy.overrides")
        cells = ", ".join(table.text(column) if column else "null" for column in columns.values())
        rows = table.database.rows(f"select {cells} from {VIEW} where not {table.is_blank()}")
        if malformed := table.malformed_lines():
            raise GistError(
                f"In taxonomy.overrides, {malformed[0]} has the wrong number of columns. Quote any text with commas."
            )
    overrides = []
    for *row, version in ([csv_cell((cell or "").strip()) for cell in row] for row in rows):
        if version.isdecimal() and int(version) > REVIEW_FORMAT:
            raise GistError(f"{location} was written by a newer gist-data. Upgrade gist-data.")
        overrides.append(Override(*row))
    return overrides


def corrections_of(overrides: list[Override], catalogue: pd.DataFrame) -> dict[int, str]:
    """Returns the stated category by `item_key`. `catalogue` has that, `item_id` and `item_text`."""
    finder, missing = _ItemFinder(catalogue), []
    corrections: dict[int, str] = {}
    for override in overrides:
        item_keys = finder.find(override)
        if not item_keys:
            missing.append(override.item_id or "a blank")
        for item_key in item_keys:
            earlier = corrections.setdefault(item_key, override.category)
            if _folded(earlier) != _folded(override.category):
                raise GistError(
                    f"taxonomy.overrides gives the item {override.item_id} both '{earlier}' and "
                    f"'{override.category}'. Keep one row."
                )
    if missing and not corrections:
        raise GistError(
            f"No id in taxonomy.overrides is in the catalogue, such as {missing[0]}. Use the ids of items.id."
        )
    if missing:
        warn(f"These ids in taxonomy.overrides are not in the catalogue, so they change nothing: {named(missing)}.")
    return corrections


def corrected(labels: Labels, item_keys: pd.Series, corrections: dict[int, str], *, absent: Collection[str]) -> Labels:
    """A blank makes a label unsure. So does a name in `absent`, which is a category that this build lacks."""
    categories = labels.taxonomy.categories
    ids = {str(category.id): category.id for category in categories}
    ids |= {_folded(f"{category.parent} > {category.name}"): category.id for category in categories}
    ids |= {_folded(category.name): category.id for category in categories}
    unsure = _UNSURE | {_folded(split_path(name, "")[1]) for name in absent if name.strip("/ >")}
    for name in sorted(set(corrections.values())):
        if _folded(name) not in ids and _folded(name) not in unsure:
            raise GistError(
                f"taxonomy.overrides names '{name[:80]}', which is no category of this build. "
                f"{suggest(name, [category.name for category in categories])} A blank makes the label unsure."
            )
    stated = item_keys.map({key: ids.get(_folded(name), -1) for key, name in corrections.items()})
    is_named = (stated > 0).to_numpy()
    category_ids = np.where(is_named, stated.fillna(0).to_numpy(dtype=np.int64), labels.category_ids)
    return Labels(labels.taxonomy, category_ids, np.where(stated.notna(), is_named, labels.is_sure))


class _ItemFinder:
    """A spreadsheet turns `007` into 7, a long number into 1.23E+18 and `3-4` into a date. The text survives."""

    def __init__(self, catalogue: pd.DataFrame) -> None:
        keys, ids = catalogue["item_key"].tolist(), catalogue["item_id"].tolist()
        self._by_id = dict(zip(ids, keys, strict=True))
        self._texts = dict(zip(keys, map(_shown, catalogue["item_text"].fillna("")), strict=True))
        self._by_text, self._by_number = defaultdict(list), defaultdict(list)
        for key, item_id in zip(keys, ids, strict=True):
            if self._texts[key] and any(map(str.isdigit, item_id)):
                self._by_text[self._texts[key]].append(key)
            if item_id.isdecimal():
                self._by_number[item_id.lstrip("0")].append(key)

    def find(self, override: Override) -> list[int]:
        item_id, text = re.sub(r"^(\d+)[.,]0+$", r"\1", override.item_id), _shown(override.text)
        exact = [self._by_id[spelling] for spelling in (override.item_id, item_id) if spelling in self._by_id][:1]
        same_number = self._by_number.get(item_id.lstrip("0"), []) if item_id else []
        for candidates in (exact, same_number):
            if with_that_text := [key for key in candidates if text and self._texts[key] == text]:
                return with_that_text
        if exact:
            return exact
        if found := self._by_text.get(text) or (same_number if len(same_number) == 1 else []):
            return found
        if _ROUNDED.fullmatch(item_id) or same_number:
            raise GistError(
                f"In taxonomy.overrides, a spreadsheet has changed an id to {item_id}, which names no single item. "
                "Restore it, and format that column as text."
            )
        return []


def _only_other_column(table: Table, category: str | None) -> str | None:
    """In a file of two columns, the ids may go by any name, such as the catalogue's own."""
    others = [column for column in table.columns if column != category]
    return others[0] if category and len(others) == 1 else None


def _shown(text: str) -> str:
    return " ".join(text[:TEXT_CHARACTERS].split())


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()
