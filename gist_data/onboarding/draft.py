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
_MOST_ITEM_IDS = 1_000_000
_LONGEST_NAME = 64
_MOST_FOLDERS_UP = 2  # a file that lies further away is named by its absolute path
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
    known = _read_preset(preset) if preset else {}
    stated = {"encoding": encoding} if encoding != "utf-8" else {}
    draft = Draft()
    sections: dict[str, Settings] = {}

    item_ids: set[str] = set()
    if items:
        with _first_fit(items, "items", known, stated, item_ids) as (table, settings):
            show_json_fields(table)
            catalogue = {"path": _relative(items, folder)} | guess_items(table, settings, draft)
            if known.get("is_public"):
                catalogue["min_viewers"] = 0
            id_column = table.column(catalogue["id"], "items.id")
            id_rows = table.database.rows(f"select {table.id(id_column)} from {VIEW} limit {_MOST_ITEM_IDS}")
            item_ids = {item_id for (item_id,) in id_rows}
            catalogue |= guess_labels(table, catalogue, draft)
            catalogue |= guess_public(table, catalogue, draft, others=[id_column])
            sections = {"items": catalogue} | guess_embedding(table, catalogue)
    stated_of_the_log = stated | ({"table": table_name} if table_name else {})
    with _first_fit(log, "events", known, stated_of_the_log, item_ids) as (table, settings):
        settings = {"path": _relative(log, folder)} | settings
        guessed = guess_log(table, settings, sections.get("items", {}), item_ids, draft)
        if not items:
            sections = _items_in_log(table, known, guessed["events"], guessed["signals"], draft)
        sections = {"events": guessed.pop("events"), "signals": guessed.pop("signals")} | sections | guessed
    draft.to_do += decisions(draft.unused)

    for section in ("taxonomy", "window"):
        if section in known:
            sections[section] = sections.get(section, {}) | known[section]
    draft.guesses = [*_settings_in_words(sections), *draft.guesses]
    name = re.sub(r"[^\w.-]+", "-", preset or folder.name).strip("-.")[:_LONGEST_NAME].lower()
    origin = f"from the preset for {known['about']}" if known else "by guessing"
    draft.text = _toml(name or "benchmark", sections, origin=origin)
    return draft


def _read_preset(name: str) -> Settings:
    if name.lower() not in preset_names():
        raise GistError(f"There is no preset '{name}'. {suggest(name, preset_names())}")
    return tomllib.loads((_PRESETS / f"{name.lower()}.toml").read_text(encoding="utf-8"))


def _settings_in_words(sections: dict[str, Settings]) -> list[str]:
    return [
        f"{section}.{name} = {_item(value).as_string()}"
        for section in ("events", "signals", "items", "embedding")
        for name, value in sections.get(section, {}).items()
        if name not in ("path", "query")
    ]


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
    """Opens the files as the first of the preset's alternatives whose columns they have.

    An alternative whose items join the catalogue is preferred.
    """
    alternatives = preset.get(section, [{}])
    first_problem = None
    can_choose_by_join = bool(item_ids) and len(alternatives) > 1
    rounds = (True, False) if can_choose_by_join else (False,)
    for must_join in rounds:
        for alternative in alternatives:
            settings = stated | alternative
            names = [settings[role] for role in ("user", "item", "time", "id") if role in settings]
            names += [*settings.get("text", []), *settings.pop("needs", [])]
            source_settings = {name: value for name, value in settings.items() if name in Source.model_fields}
            source = Source(path=location, **source_settings)
            with ExitStack() as stack:
                try:
                    table = stack.enter_context(opened(source, section, names))
                    with reading(section):
                        for name in names:
                            table.column(name, "The preset", may_be_a_list=True)
                        if must_join and not _joins(table, settings["item"], item_ids):
                            continue
                except GistError as error:
                    if first_problem is None:
                        first_problem = _in_terms_of_options(error, section)
                    continue
                yield table, settings
                return
    raise first_problem or GistError(f"{location} does not fit the preset.")


def _joins(table: Table, item: str, item_ids: set[str]) -> bool:
    return not item_ids.isdisjoint(sample(table, table.column(item, "The preset")))


def _in_terms_of_options(error: GistError, section: str) -> GistError:
    """Names `init`'s options in place of settings, since there is no config yet."""
    message = re.sub(rf"{section}\.(encoding|table)", r"--\1", str(error))
    return GistError(message.replace(" or events.query", ""))


def _relative(location: str, folder: Path) -> str:
    if "://" in location or is_database_url(location):
        return location if "${" in location else public_url(location)
    relative = Path(os.path.relpath(location, folder))
    if relative.parts.count("..") > _MOST_FOLDERS_UP:
        return Path(location).absolute().as_posix()
    return relative.as_posix()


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
