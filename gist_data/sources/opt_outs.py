"""The users who opted out. Dropping too many is the safe mistake, so their ids match however they are written."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.sources.locate import File
from gist_data.sources.tables import Table

_CELL_BREAKS = (r"[\r\n]", r"[\r\n,;\t]", r"[\r\n|]", r"[][{}:,;\s]", r'["“”„]')
_WRAPPING = " =\"'“”„‘’`\ufeff\u200b"
_HEADER = r"(?i)\W*([a-z_ ]*[_ ])?(user|account|member|customer|viewer|u)?[_ ]?(ids?|s|name)?\W*([,;\t|].*)?"


@dataclass(frozen=True)
class OptOuts:
    cells: pa.Table  # `entry`, which is a line or an element of a list, and `loose_id`, for each cell in it

    def names(self, user_ids: pa.Array | pa.ChunkedArray) -> NDArray:
        """Says for each id whether it is listed."""
        return pc.is_in(loose_ids(user_ids), self.cells["loose_id"]).to_numpy(zero_copy_only=False)

    def count(self, found: Collection[str]) -> dict[str, int]:
        """How many ids are `listed`, and how many of them `matched`, given the loose ids that were found in the log."""
        cells = self.cells.to_pandas()
        entries = cells.assign(is_found=cells["loose_id"].isin(found)).groupby("entry")["is_found"].any()
        unmatched = cells[cells["entry"].isin(entries.index[~entries]) & (cells["entry"] >= 0)]
        return {"listed": len(found) + unmatched["entry"].nunique(), "matched": len(found)}


def loose_ids(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Reduces ids to their lower-case letters and digits, without the leading zeros that a spreadsheet drops."""
    ids = ids.cast(pa.string())
    bare = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(ids, "NFKD")), r"[^\pL\pN]+", "")
    return pc.if_else(pc.equal(bare, ""), ids, pc.replace_substring_regex(bare, r"^0+(.)", r"\1"))


def read_opt_outs(files: list[File]) -> OptOuts:
    """Reads the opt-outs. Every cell counts, so a header, quotes or more columns cannot hide an id."""
    entries: dict[str, bool] = {}  # whether each may be a header
    for file in files:
        for place, entry in enumerate(_entries(_text(file))):
            entries[entry] = place == 0 and bool(re.fullmatch(_HEADER, entry))
    numbered = [(-1 if is_header else number, entry) for number, (entry, is_header) in enumerate(entries.items())]
    pairs = [{"entry": number, "cell": cell} for number, entry in numbered for cell in _cells(entry)]
    listed = pa.Table.from_pylist(pairs, pa.schema({"entry": pa.int64(), "cell": pa.string()}))
    with Warehouse() as database:
        as_id = Table(database, "events", {"cell": "VARCHAR"}, None, []).id("cell")
        ids = database.arrow(f"select entry, cell, {as_id} as user_id from listed", listed=listed)
    if pc.any(pc.match_substring_regex(ids.filter(ids["user_id"].is_null())["cell"], r"^-?\d")).as_py():
        raise GistError(
            "events.exclude_users has ids that were rounded (1.2E+17), and match nobody. Export them as text."
        )
    ids = ids.filter(ids["user_id"].is_valid())
    return OptOuts(pa.table({"entry": ids["entry"], "loose_id": loose_ids(ids["user_id"])}))


def _text(file: File) -> str:
    if file.format not in ("csv", "json"):
        raise GistError(f"{file.name} is a {file.format} file. Save events.exclude_users as text, with one id a line.")
    try:
        with file.unpacked() as stream:
            text = stream.read().decode("utf-8-sig")
            if "\0" in text:
                raise UnicodeError
    except UnicodeError:
        raise GistError(f"{file.name} is not UTF-8 text. Save events.exclude_users with one id a line.") from None
    return text


def _entries(text: str) -> list[str]:
    """Splits the text into one entry for each user: the elements of a JSON list, or else its lines."""
    with contextlib.suppress(ValueError, RecursionError):
        if elements := list(_elements(json.loads(text, parse_float=str, parse_int=str))):
            return elements
    return [line.strip() for line in re.split(r"[\r\n]", text) if re.search(r"[^\s,;\ufeff]", line)]


def _elements(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        yield from map(json.dumps, value)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _elements(inner) if isinstance(inner, list) else [json.dumps({key: inner})]


def _cells(entry: str) -> set[str]:
    spellings = {entry, unquote(entry)}
    for quoted in re.findall(r'"(?:[^"\\]|\\.)*"', entry) if "\\" in entry else ():
        with contextlib.suppress(ValueError):
            spellings.add(json.loads(quoted).encode(errors="replace").decode())
    cells = {cell for text in spellings for breaks in _CELL_BREAKS for cell in re.split(breaks, text)}
    return {cell.strip().strip(_WRAPPING) for cell in cells} - {""}
