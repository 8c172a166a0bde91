"""Reads the item catalogue: one row an item, with screened text."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from gist_data.config import Config
from gist_data.display.progress import track
from gist_data.engine.warehouse import scratch_database, statement
from gist_data.errors import GistError
from gist_data.sources.locate import File
from gist_data.sources.screening import Screen
from gist_data.sources.tables import NULL_MARKERS, VIEW, Table, open_table, reading

MAX_TEXT_CHARACTERS = 100_000
_ITEMS_A_BATCH = 20_000
_LABELS = ("source_category", "source_parent", "domain")
_SCHEMA = pa.schema([("item_key", pa.int32()), *((name, pa.string()) for name in ("item_id", "item_text", *_LABELS))])


@dataclass(frozen=True)
class ReadItems:
    items: pa.Table  # an item whose text is empty has null for it
    counts: dict[str, Any]
    notes: list[str]

    def warnings(self) -> list[str]:
        problems = {
            "malformed_rows": "item rows have the wrong number of columns and are left out",
            "rows_without_id": "item rows have no id, or a rounded one, and are left out",
            "without_text": "items have no text, so their events are dropped",
            "shortened": "item texts are cut to items.max_characters",
        }
        counted = [f"{self.counts[name]:,} {problem}." for name, problem in problems.items() if self.counts[name]]
        return [*self.notes, *counted]


def read_items(config: Config, files: list[File], *, scratch: Path | None = None) -> ReadItems:
    """`files` are the items' own, the captions made for this build, or else the log's."""
    settings = config.items
    source, section = (config.events, "events") if config.log_holds_items else (settings, "items")
    id_column = "video_id" if config.captions else settings.id or config.events.item
    with scratch_database(config.engine, within=scratch) as (database, folder), reading(section):
        table = open_table(database, files, source, section=section, wanted=[id_column, *settings.text], scratch=folder)
        if table is None:
            raise GistError(f"{section}.path is empty. Point it at a file with rows.")
        database.rows(f"create table item_rows as {_item_rows(table, id_column, config)}")
        malformed = len(table.malformed_lines())
        [(rows, without_id, longest)] = database.rows(
            "select count(*), count(*) - count(item_id), max(length(array_to_string(parts, ''))) from item_rows"
        )
        if not rows + malformed:
            raise GistError(f"{section}.path is empty. Point it at a file with rows.")
        if (longest or 0) > MAX_TEXT_CHARACTERS:
            raise GistError(
                f"An item's text has {longest:,} characters, past the limit of {MAX_TEXT_CHARACTERS:,}. "
                "Check items.text, or shorten the column with items.query."
            )
        if section == "items" and malformed > config.events.max_bad_share * (rows + malformed):
            raise GistError(
                f"{malformed:,} of the {rows + malformed:,} rows in items.path have the wrong number of columns, "
                f"first on {table.malformed_lines()[0]}. Check items.separator, items.quote and items.escape."
            )
        if rows == without_id:
            raise GistError(
                f"No row of {section}.path has a usable item id. Check items.id, and that ids were not rounded."
            )
        notes = table.notes if section == "items" else []
        distinct = database.arrow(statement("sources/distinct_items"))

    screen, tally = Screen(settings.deny), Counter[str]()
    batches = distinct.to_batches(_ITEMS_A_BATCH)
    items = pa.Table.from_batches(
        [
            _screened(batch, screen, config, tally)
            for batch in track(batches, total=len(batches), label="Screening text")
        ],
        _SCHEMA,
    )
    counts = {
        "rows_read": rows + malformed,
        "items": len(items),
        "repeated_rows": rows - without_id - len(items),
        "rows_without_id": without_id,
        "malformed_rows": malformed,
        "without_text": items["item_text"].null_count,
        "shortened": tally["shortened"],
        "screened": dict(sorted(screen.removed.items())),
    }
    return ReadItems(items, counts, notes)


def _item_rows(table: Table, id_column: str, config: Config) -> str:
    def optional(name: str | None, setting: str) -> str:
        return table.text(table.column(name, setting, may_be_a_list=True)) if name else "null::varchar"

    settings = config.items
    if table.section == "events" and not all(map(table.find, settings.text)):
        raise GistError(
            f"The log has no column '{next(name for name in settings.text if not table.find(name))}' for item text. "
            "Set items.path to the file with the captions, or items.text to the log's own text columns."
        )
    return f"""
        select {"distinct" if table.section == "events" else ""}
            {table.id(table.column(id_column, "items.id"))} as item_id,
            [{", ".join(optional(name, "items.text") for name in settings.text)}] as parts,
            {optional(settings.category, "items.category")} as source_category,
            {optional(settings.parent, "items.parent")} as source_parent,
            {optional(settings.domain, "items.domain")} as domain
        from {VIEW} where not {table.is_blank()}
    """


def _screened(batch: pa.RecordBatch, screen: Screen, config: Config, tally: Counter[str]) -> pa.RecordBatch:
    fillers = {filler.casefold() for filler in config.items.fillers} | {"[]"}
    limit = config.items.max_characters

    def clean(text: str | None) -> str | None:
        return (screen(text) or None) if text and text not in NULL_MARKERS and text.casefold() not in fillers else None

    def joined(parts: list[str | None]) -> str | None:
        text = " · ".join(dict.fromkeys(part for part in map(clean, parts) if part and any(map(str.isalnum, part))))
        if len(text) > limit:
            tally["shortened"] += 1
            whole_words = text[:limit].rpartition(" ")[0]
            text = (whole_words if len(whole_words) > limit // 2 else text[: limit - 1]) + "…"
        return text or None

    columns = batch.to_pydict()
    columns["item_text"] = list(map(joined, columns.pop("parts")))
    for label in _LABELS:
        cleaned = {text: clean(text) for text in set(columns[label])}
        columns[label] = [cleaned[text] for text in columns[label]]
    return pa.RecordBatch.from_pydict(columns, _SCHEMA)
