"""Reads the item catalogue: one row an item, with screened text."""

import functools
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeGuard

import ftfy
import pyarrow as pa

from gist_data.config import MAX_LABEL_CHARACTERS, Config, Source
from gist_data.display.progress import track
from gist_data.engine.warehouse import identifier, scratch_database, statement
from gist_data.errors import GistError
from gist_data.sources.conditions import check_condition, names_in, readings_for
from gist_data.sources.item_labels import MOST_SPELLINGS, require_few_labels, tidy_labels
from gist_data.sources.locate import File, named
from gist_data.sources.log_text import Viewers, require_a_catalogue, shared_items, with_viewers
from gist_data.sources.meaning.mapping import conditions_of
from gist_data.sources.placeholders import placeholder_texts
from gist_data.sources.screening import Screen
from gist_data.sources.tables import NULL_MARKERS, VIEW, Table, define_view, open_table, reading
from gist_data.sources.visibility import require_decided

MAX_TEXT_CHARACTERS = 100_000
_ITEMS_A_BATCH = 20_000
_LABELS = ("source_category", "source_parent", "domain")
_SCHEMA = pa.schema(
    {
        "item_key": pa.int32(),
        **dict.fromkeys(("item_id", "item_text", *_LABELS), pa.string()),
        "is_private": pa.bool_(),
        "other_labels": pa.list_(pa.list_(pa.string())),
    }
)


@dataclass(frozen=True)
class ReadItems:
    items: pa.Table  # an item that is private, or whose text is empty, has null for it
    counts: dict[str, Any]
    notes: list[str]

    def warnings(self) -> list[str]:
        problems = {
            "malformed_rows": "item rows have the wrong number of columns and are left out",
            "rows_without_id": "item rows have no id, or a rounded one, and are left out",
            "without_text": "items have no text, so their events are dropped",
            "encoded_twice": "item texts were encoded twice, as in 'cafÃ©', and are mended",
            "shortened": "item texts are cut to items.max_characters",
        }
        counted = [f"{self.counts[name]:,} {problem}." for name, problem in problems.items() if self.counts[name]]
        return [*self.notes, *counted]


def read_items(
    config: Config, files: list[File], *, viewers: Viewers | None = None, scratch: Path | None = None
) -> ReadItems:
    """Reads the catalogue.

    `files` are the items' own, the captions made for this build, or else the log's, which need `viewers`.
    """
    settings = config.items
    source, section = (config.events, "events") if config.log_holds_items else (settings, "items")
    id_column = "video_id" if config.captions else settings.id or config.events.item
    wanted = _wanted_columns(config, id_column)
    if viewers and config.privacy.epsilon:
        raise GistError(
            "privacy.epsilon needs a catalogue, since items taken from the log would show what its users watched. "
            "Let items.path and items.query read only a list of all items, or add [captions]."
        )
    with scratch_database(config.engine, within=scratch) as (database, folder), reading(section):
        table = open_table(database, files, source, section=section, wanted=wanted, scratch=folder)
        if table is None:
            raise GistError(f"{section}.path is empty. Point it at a file with rows.")
        _require_visibility_decided(table, config, source, id_column)
        user = None
        if viewers:
            table, user = with_viewers(table, config, viewers.route, wanted)
        else:
            item = table.column(id_column, "items.id")
            require_a_catalogue(table, user=config.events.user, item=item, text=settings.text)
        _make_item_rows(table, config, id_column, user)
        rows, without_id, malformed = _count_rows(table, config)
        notes = table.notes if section == "items" else []
        distinct = (
            shared_items(table, config, viewers) if viewers else database.arrow(statement("sources/distinct_items"))
        )

    require_few_labels(distinct["source_category"], most=MOST_SPELLINGS)
    fillers = {filler.casefold() for filler in (*settings.fillers, "[]")}
    placeholders = [text for text in placeholder_texts(distinct) if _is_stated(text, fillers)]
    if placeholders:
        shown = named([repr(text[:40]) for text in placeholders])
        notes = [
            *notes,
            f"These stand in for a missing text, or unrelated items share them, so they are no text: {shown}.",
        ]
    fillers |= {text.casefold() for text in placeholders}
    screen, tally = Screen(settings.deny), Counter[str]()
    batches = distinct.to_batches(_ITEMS_A_BATCH)
    items = pa.Table.from_batches(
        [
            _screened(batch, screen, fillers, settings.max_characters, tally)
            for batch in track(batches, total=len(batches), label="Screening text")
        ],
        _SCHEMA,
    )
    items, notes_on_labels = tidy_labels(items)
    private = items["is_private"].to_pylist().count(True)
    counts = {
        "rows_read": rows + malformed,
        "items": len(items),
        "repeated_rows": rows - without_id - len(items),
        "rows_without_id": without_id,
        "malformed_rows": malformed,
        "private": private,
        "without_text": items["item_text"].null_count - private,
        "shortened": tally["shortened"],
        "encoded_twice": tally["encoded_twice"],
        "screened": dict(sorted(screen.removed.items())),
    }
    return ReadItems(items, counts, [*notes, *notes_on_labels])


def _wanted_columns(config: Config, id_column: str) -> list[str]:
    settings = config.items
    conditions = names_in([settings.public, config.events.ignore_rows])
    others = (settings.category, settings.parent, settings.domain, config.events.user, *conditions)
    return [id_column, *settings.text, *(name for name in others if name and "." in name)]


def _require_visibility_decided(table: Table, config: Config, source: Source, id_column: str) -> None:
    """Refuses an undecided column that marks private items, even one that a query leaves out."""
    settings = config.items
    used = [id_column, *settings.text, settings.category, settings.parent, settings.domain, *settings.ignore]
    filters = re.split(r"(?i)\b(?:where|qualify|having|on)\b", source.query or "", maxsplit=1)[1:]
    of_the_log = conditions_of(config.events, config.signals).values() if config.log_holds_items else ()
    sql = [settings.public, *filters, *of_the_log]
    require_decided(table, used=used, sql=sql)
    if table.query and re.search(r"(?i)\b(from|join)\s+source\b", table.query):
        before_the_query = replace(table, types=define_view(table.database, "source", []))
        require_decided(before_the_query, used=used, sql=sql)
        table.show_fields(_wanted_columns(config, id_column))


def _make_item_rows(table: Table, config: Config, id_column: str, user: str | None) -> None:
    def optional(name: str | None, setting: str, between: str = ", ") -> str:
        return table.text(table.column(name, setting, may_be_a_list=True), between) if name else "null::varchar"

    settings = config.items
    if table.section == "events" and not all(map(table.find, settings.text)):
        raise GistError(
            f"The log has no column '{next(name for name in settings.text if not table.find(name))}' for item text. "
            "Set items.path to the file with the captions, or items.text to the log's own text columns."
        )
    ignored = config.events.ignore_rows if table.section == "events" else None
    item = table.column(id_column, "items.id")
    decimal = config.events.decimal if table.section == "events" else settings.decimal
    readings = readings_for(table, [settings.public, ignored], decimal, ids=(item, user or item))
    table.database.rows(
        f"""
        create view typed_items as select
            {table.id(item)} as __item,
            {table.id(user) if user else "null::varchar"} as __user,
            [{", ".join(optional(name, "items.text") for name in settings.text)}] as __parts,
            {optional(settings.category, "items.category", "|")} as __category,
            {optional(settings.parent, "items.parent", "|")} as __parent,
            {optional(settings.domain, "items.domain")} as __domain
            {"".join(f", {reading.value} as {identifier(name)}" for name, (_, reading) in readings.items())}
        from {VIEW} where not {table.is_blank()}
        """
    )
    for setting, condition in (("items.public", settings.public), ("events.ignore_rows", ignored)):
        if condition:
            check_condition(table, "typed_items", setting, condition)
    table.forget_malformed_lines()
    table.database.rows(
        f"""
        create table item_rows as select {"distinct" if user else ""}
            __item as item_id, __user as user_id, __parts as parts, __category as source_category,
            __parent as source_parent, __domain as domain, ({settings.public or "true"}\n) is not true as is_private
        from typed_items where ({ignored or "false"}\n) is not true
        """
    )


def _count_rows(table: Table, config: Config) -> tuple[int, int, int]:
    """Counts all of `item_rows`, those without an id, and the malformed lines. Refuses a table that is of no use."""
    section, malformed = table.section, table.malformed_lines()
    [(rows, without_id, public, longest)] = table.database.rows(
        "select count(*), count(*) - count(item_id), count_if(not is_private), "
        "max(length(array_to_string(parts, ''))) from item_rows"
    )
    if not rows + len(malformed):
        raise GistError(f"{section}.path is empty. Point it at a file with rows.")
    if (longest or 0) > MAX_TEXT_CHARACTERS:
        raise GistError(
            f"An item's text has {longest:,} characters, past the limit of {MAX_TEXT_CHARACTERS:,}. "
            "Check items.text, or shorten the column with items.query."
        )
    for setting, label in zip(("category", "parent", "domain"), _LABELS, strict=True):
        length = table.database.value(f"select max(length({label})) from item_rows")
        if (length or 0) > MAX_LABEL_CHARACTERS:
            raise GistError(
                f"A value of items.{setting} has {length:,} characters, past the limit of {MAX_LABEL_CHARACTERS:,}. "
                "Check that it names a column of labels, or shorten the column with items.query."
            )
    if section == "items" and len(malformed) > config.events.max_bad_share * (rows + len(malformed)):
        raise GistError(
            f"{len(malformed):,} of the {rows + len(malformed):,} rows in items.path have the wrong number of columns, "
            f"first on {malformed[0]}. Check items.separator, items.quote and items.escape."
        )
    if rows == without_id:
        raise GistError(
            f"No row of {section}.path has a usable item id. Check items.id, and that ids were not rounded."
        )
    if not public:
        raise GistError("No item meets items.public. Check the condition against the catalogue's values.")
    return rows, without_id, len(malformed)


def _is_stated(text: str | None, fillers: set[str]) -> TypeGuard[str]:
    return text is not None and text not in NULL_MARKERS and text.casefold() not in fillers


def _screened(
    batch: pa.RecordBatch, screen: Screen, fillers: set[str], limit: int, tally: Counter[str]
) -> pa.RecordBatch:
    def mended(text: str) -> str:
        fixed = text if text.isascii() else ftfy.fix_encoding(text)
        tally["encoded_twice"] += fixed != text
        return fixed

    def joined(parts: list[str | None]) -> str | None:
        screened = [screen(mended(part)) for part in parts if _is_stated(part, fillers)]
        text = " · ".join(dict.fromkeys(part for part in screened if any(map(str.isalnum, part))))
        if len(text) > limit:
            tally["shortened"] += 1
            whole_words = text[:limit].rpartition(" ")[0]
            text = (whole_words if len(whole_words) > limit // 2 else text[: limit - 1]) + "…"
        return text or None

    columns = batch.to_pydict()
    is_private = columns["is_private"]
    columns["item_text"] = [
        None if private else joined(parts) for parts, private in zip(columns.pop("parts"), is_private, strict=True)
    ]

    @functools.cache
    def name(text: str | None) -> str | None:
        return (screen.name(mended(text)) or None) if _is_stated(text, fillers) else None

    for label in _LABELS:
        columns[label] = [
            None if private else name(text) for text, private in zip(columns[label], is_private, strict=True)
        ]
    columns["other_labels"] = [
        [list(map(name, pair)) for pair in pairs] if pairs and not private else None
        for pairs, private in zip(columns["other_labels"], is_private, strict=True)
    ]
    return pa.RecordBatch.from_pydict(columns, _SCHEMA)
