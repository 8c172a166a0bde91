"""Drafts a gist.toml for a team's files, from a preset or by guessing."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from gist_data.config import CONFIG_FORMAT, Source
from gist_data.credentials import public_url
from gist_data.errors import GistError, suggest
from gist_data.onboarding.guessing.catalogue import (
    guess_embedding,
    guess_items,
    guess_labels,
    guess_public,
    guess_text_in_log,
)
from gist_data.onboarding.guessing.findings import Draft, Settings
from gist_data.onboarding.guessing.log import guess_log
from gist_data.sources.conditions import names_in
from gist_data.sources.connectors.databases import is_database_url
from gist_data.sources.inputs import opened
from gist_data.sources.meaning.profiles import show_json_fields
from gist_data.sources.meaning.unused import decisions
from gist_data.sources.tables import VIEW, Table, reading
from gist_data.sources.values import sample

_PRESETS = Path(__file__).with_name("presets")
_COMMENTS = {
    "signals": "SQL conditions on the log's columns; the first that holds wins. Check these cut-offs: they are guesses",
    "events.columns": "the file has no header",
    "events.undo": "each action takes back the user's earlier ones of these kinds on that item",
    "events.ignore_rows": "these rows are no events",
    "events.ignore": "these columns change nothing",
    "events.view_gap": "a user's rows on an item are one view while at most this many seconds lie between them",
    "items.columns": "the file has no header",
    "items.text": "joined, screened and released",
    "items.public": "all other items are private: they are never released, and their events are dropped",
    "items.min_viewers": "anyone may see this catalogue, so an item may be released however few watched it",
    "items.category": "looks like your own labels; remove it if they are not what the items are about",
    "taxonomy.stop_words": "never part of a category's name",
    "window.align": '"calendar" is the last days of the log; "user" is the busiest days of each user',
    "embedding.model": "keep it once you have released: kept categories depend on it",
}


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def draft_config(
    log: str, items: str | None, *, preset: str | None, folder: Path, encoding: str, table_name: str | None = None
) -> Draft:
    if preset and preset.lower() not in preset_names():
        raise GistError(f"There is no preset '{preset}'. {suggest(preset, preset_names())}")
    known = tomllib.loads((_PRESETS / f"{preset.lower()}.toml").read_text(encoding="utf-8")) if preset else {}
    stated = {"encoding": encoding} if encoding != "utf-8" else {}
    draft = Draft()
    sections: dict[str, Settings] = {}

    item_ids: set[str] = set()
    if items:
        with _first_fit(items, "items", known, stated, item_ids) as (table, settings):
            show_json_fields(table)
            sections["items"] = {"path": _relative(items, folder)} | guess_items(table, settings, draft)
            if known.get("is_public"):
                sections["items"]["min_viewers"] = 0
            id_column = table.column(sections["items"]["id"], "items.id")
            item_ids = {
                own for (own,) in table.database.rows(f"select {table.id(id_column)} from {VIEW} limit 1000000")
            }
            sections["items"] |= guess_labels(table, sections["items"], draft)
            sections["items"] |= guess_public(table, sections["items"], draft, others=[id_column])
            sections |= guess_embedding(table, sections["items"])
    of_the_log = stated | ({"table": table_name} if table_name else {})
    with _first_fit(log, "events", known, of_the_log, item_ids) as (table, settings):
        settings = {"path": _relative(log, folder)} | settings
        guessed = guess_log(table, settings, sections.get("items", {}), item_ids, draft)
        if not items:
            sections = _items_in_log(table, known, guessed["events"], guessed["signals"], draft)
        sections = {"events": guessed.pop("events"), "signals": guessed.pop("signals")} | sections | guessed
    draft.to_do += decisions(draft.unused)

    for section in ("taxonomy", "window"):
        if section in known:
            sections[section] = sections.get(section, {}) | known[section]
    draft.guesses[:0] = [
        f"{section}.{name} = {_item(value).as_string()}"
        for section in ("events", "signals", "items", "embedding")
        for name, value in sections.get(section, {}).items()
        if name not in ("path", "query")
    ]
    name = re.sub(r"[^\w.-]+", "-", preset or folder.name).strip("-.")[:64].lower() or "benchmark"
    origin = f"from the preset for {known['about']}" if known else "by guessing"
    draft.text = _toml(name, sections, origin=origin)
    return draft


def _items_in_log(
    table: Table, preset: Settings, events: Settings, signals: Settings, draft: Draft
) -> dict[str, Settings]:
    items: Settings = {"text": guess_text_in_log(table, preset, events)}
    items |= guess_labels(table, items, draft, id_column=events["item"])
    items |= guess_public(table, items, draft, others=[*map(str, events.values()), *names_in(signals.values())])
    used = {*items["text"], items.get("category"), items.get("parent"), *names_in([items.get("public")])}
    draft.unused = [unused for unused in draft.unused if unused.kind != "column" or unused.name not in used]
    return {"items": items} | guess_embedding(table, items)


@contextmanager
def _first_fit(
    location: str, section: str, preset: Settings, stated: Settings, item_ids: set[str]
) -> Iterator[tuple[Table, Settings]]:
    """The files, opened as the first of the preset's alternatives whose columns they have and whose items join."""
    alternatives, problem = preset.get(section, [{}]), None
    for must_join in (True, False) if item_ids and len(alternatives) > 1 else (False,):
        for alternative in alternatives:
            settings = stated | alternative
            names = [settings[role] for role in ("user", "item", "time", "id") if role in settings]
            names += [*settings.get("text", []), *settings.pop("needs", [])]
            source = Source(
                path=location, **{name: own for name, own in settings.items() if name in Source.model_fields}
            )
            with ExitStack() as stack:
                try:
                    table = stack.enter_context(opened(source, section, names))
                    with reading(section):
                        for name in names:
                            table.column(name, "The preset", may_be_a_list=True)
                        if must_join and item_ids.isdisjoint(
                            sample(table, table.column(settings["item"], "The preset"))
                        ):
                            continue
                except GistError as error:
                    message = re.sub(rf"{section}\.(encoding|table)", r"--\1", str(error)).replace(
                        " or events.query", ""
                    )
                    problem = problem or GistError(message)
                    continue
                yield table, settings
                return
    raise problem or GistError(f"{location} does not fit the preset.")


def _relative(location: str, folder: Path) -> str:
    if "://" in location or is_database_url(location):
        return location if "${" in location else public_url(location)
    relative = Path(os.path.relpath(location, folder))
    return relative.as_posix() if relative.parts.count("..") <= 2 else Path(location).absolute().as_posix()


def _item(value: Any) -> tomlkit.items.Item:
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update(value)
        return inline
    is_long = isinstance(value, str) and "\n" in value  # a preset's query
    return tomlkit.string(value, multiline=True) if is_long else tomlkit.item(value)


def _toml(name: str, sections: dict[str, Settings], *, origin: str) -> str:
    document = tomlkit.document()
    document.add(tomlkit.comment(f"Written by `gist-data init`, {origin}."))
    document.add(tomlkit.comment("Paths start beside this file."))
    document.update(format_version=CONFIG_FORMAT, name=name)
    for section, settings in sections.items():
        table = tomlkit.table()
        if section in _COMMENTS:
            table.comment(_COMMENTS[section])
        for setting, value in settings.items():
            item = _item(value)
            if comment := _COMMENTS.get(f"{section}.{setting}"):
                item.comment(comment)
            table[setting] = item
        document[section] = table
    return tomlkit.dumps(document)
