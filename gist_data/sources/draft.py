"""Drafts a gist.toml for a team's files, from a preset or by guessing."""

import datetime
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from gist_data.config import (
    CONFIG_FORMAT,
    DEFAULT_EMBEDDING_MODEL,
    LABELLING_EMBEDDING_MODEL,
    MULTILINGUAL_EMBEDDING_MODEL,
    Cohorts,
    Source,
    Window,
)
from gist_data.credentials import public_url
from gist_data.engine.calendar import last_busy_day
from gist_data.engine.warehouse import MICROSECONDS_A_DAY
from gist_data.errors import GistError, suggest
from gist_data.sources.conditions import names_in
from gist_data.sources.connectors.databases import is_database_url
from gist_data.sources.guesses import candidates, guess_signals, id_columns, text_columns, unnamed_roles
from gist_data.sources.inputs import opened
from gist_data.sources.label_columns import find_label_columns
from gist_data.sources.log_text import holds_users_words
from gist_data.sources.tables import VIEW, Table, reading
from gist_data.sources.times import read_times
from gist_data.sources.values import mostly, sample
from gist_data.sources.visibility import find_visibility
from gist_data.text.scripts import is_chinese

Settings = dict[str, Any]

_PRESETS = Path(__file__).with_name("presets")
_INDEX = r"(?i)column_1|unnamed.*|index|level_0|__index.*"  # as pandas saves one
_COMMENTS = {
    "embedding.precision": '"int8" is quickest on a CPU; "fp32" gives slightly truer labels from embeddings',
    "signals": "SQL conditions on the log's columns; the first that holds wins. Check these cut-offs: they are guesses",
    "events.columns": "the file has no header",
    "items.columns": "the file has no header",
    "items.text": "joined, screened and released",
    "items.public": "all other items are private: they are never released, and their events are dropped",
    "items.min_viewers": "anyone may see this catalogue, so an item may be released however few watched it",
    "items.category": "looks like your own labels; remove it if they are not what the items are about",
    "taxonomy.stop_words": "never part of a category's name",
    "window.align": '"calendar" is the last days of the log; "user" is the busiest days of each user',
    "embedding.model": "keep it once you have released: kept categories depend on it",
}


@dataclass
class Draft:
    text: str = ""
    guesses: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)  # what the files leave open
    # These say whether the log affords a guarantee.
    active_users: int = 0  # with enough events in the window to be members
    last_busy_day: datetime.date | None = None
    categories: int | None = None  # in the team's own column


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
            sections["items"] = {"path": _relative(items, folder)} | _items(table, settings, draft)
            if known.get("is_public"):
                sections["items"]["min_viewers"] = 0
            id_column = table.column(sections["items"]["id"], "items.id")
            item_ids = {
                own for (own,) in table.database.rows(f"select {table.id(id_column)} from {VIEW} limit 1000000")
            }
            sections["items"] |= _labels(table, sections["items"], draft)
            sections["items"] |= _public(table, sections["items"], draft, others=[id_column])
            sections |= _embedding(table, sections["items"])
    with _first_fit(log, "events", known, stated | ({"table": table_name} if table_name else {}), item_ids) as (
        table,
        settings,
    ):
        signals = settings.pop("signals", None)
        events = {"path": _relative(log, folder)} | _events(table, settings, sections.get("items", {}), item_ids, draft)
        signals = signals or _signals(table, events, draft)
        if not items:
            own = {"text": _text_in_log(table, known, events)}
            own |= _labels(table, own, draft, id_column=events["item"])
            own |= _public(table, own, draft, others=[*map(str, events.values()), *names_in(signals.values())])
            sections = {"items": own} | _embedding(table, own)
        sections = {"events": events, "signals": signals} | sections | _window(table, events, draft)

    for section in ("taxonomy", "window"):
        if section in known:
            sections[section] = sections.get(section, {}) | known[section]
    draft.guesses[:0] = [
        f"{section}.{name} = {tomlkit.item(value).as_string()}"
        for section in ("events", "signals", "items", "embedding")
        for name, value in sections.get(section, {}).items()
        if name not in ("path", "query")
    ]
    name = re.sub(r"[^\w.-]+", "-", preset or folder.name).strip("-.")[:64].lower() or "benchmark"
    origin = f"from the preset for {known['about']}" if known else "by guessing"
    draft.text = _toml(name, sections, origin=origin)
    return draft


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


def _name_columns(table: Table, names: dict[str, str]) -> Settings:
    """Renames the columns of a table that has no header, and gives the settings that do the same."""
    assert table.layout
    renamed = {column: names.get(column, column) for column in table.layout.columns}
    table.rename(renamed)
    return {"separator": table.layout.separator, "columns": list(renamed.values())}


def _is_unnamed(table: Table, settings: Settings) -> bool:
    return table.layout is not None and not table.layout.has_header and "columns" not in settings


def _items(table: Table, settings: Settings, draft: Draft) -> Settings:
    if _is_unnamed(table, settings):
        settings = settings | _name_columns(table, {"column_1": "item"})
        text = [
            column
            for column in table.columns
            if column != "item"
            and not mostly([value[0].isdigit() and " " not in value for value in sample(table, column)])
        ]
        settings |= {"id": "item", "text": text[:3]}
    id_column = settings.get("id") or _first_of(id_columns(table), "items.id", draft) or _first_if_an_id(table, draft)
    text = settings.get("text") or text_columns(table, others=[id_column])
    if not text:
        text = ["caption"]
        draft.to_do.append(
            f"No column of the items looks like text. Set items.text to some of: {', '.join(table.columns)}."
        )
    return settings | {"id": id_column, "text": text}


def _first_of(columns: list[str], setting: str, draft: Draft) -> str | None:
    if len(columns) > 1:
        draft.to_do.append(f"{setting} could be any of: {', '.join(columns)}. The first is written: check it.")
    return next(iter(columns), None)


def _first_if_an_id(table: Table, draft: Draft) -> str:
    columns = [own for own in table.columns if not re.fullmatch(_INDEX, own)]
    if not columns or columns[0] in text_columns(table, others=[]):
        raise GistError(
            f"The items have no id column, only: {', '.join(table.columns)}. Add the log's item ids to them."
        )
    draft.to_do.append(f"No column of the items is named like an id. Check items.id, one of: {', '.join(columns)}.")
    return columns[0]


def _labels(table: Table, items: Settings, draft: Draft, *, id_column: str | None = None) -> Settings:
    """A column that becomes the labels leaves the text, where it would give them away."""
    item = table.find(id_column or items["id"])
    found = find_label_columns(table, item, fillers=items.get("fillers", [])) if item else {}
    text = [column for column in items["text"] if table.find(column) not in found.values()]
    if not (found and text):
        draft.guesses.append(
            "no column looks like a category, so labels will come from embeddings; "
            "[taxonomy.llm] with taxonomy.label_items gives better ones"
        )
        return {}
    draft.categories = table.database.value(f"select count(distinct {table.text(found['category'])}) from {VIEW}")
    return {"text": text, **found}


def _text_in_log(table: Table, preset: Settings, events: Settings) -> list[str]:
    """The columns that describe the item, and not what a user wrote about it."""
    text = preset.get("items", [{}])[0].get("text") or text_columns(table, others=list(map(str, events.values())))
    if not text or not all(map(table.find, text)):
        raise GistError("The log has no column of item text. Name the file that has it with --items.")
    if not ((user := table.find(events["user"])) and (item := table.find(events["item"]))):
        return text
    shared = [name for name in text if not holds_users_words(table, str(table.find(name)), user=user, item=item)]
    if not shared:
        raise GistError(
            f"In the log, users have different text ({', '.join(text)}) for the same item. Those are their own words, "
            "such as reviews, which are never released. Name a catalogue of the items' texts with --items."
        )
    return shared


def _public(table: Table, items: Settings, draft: Draft, *, others: list[str]) -> Settings:
    found = find_visibility(table, used=[*others, *items["text"], items.get("category"), items.get("parent")])
    draft.to_do += [
        f"'{own.column}' seems to mark private items, but its values do not say which. Name the public ones in "
        "items.public, or the column in items.ignore."
        for own in found
        if not own.condition
    ]
    conditions = [own.condition for own in found if own.condition]
    return {"public": " and ".join(conditions)} if conditions else {}


def _events(table: Table, settings: Settings, items: Settings, item_ids: set[str], draft: Draft) -> Settings:
    if _is_unnamed(table, settings):
        settings = settings | _name_columns(
            table, {column: role for role, column in unnamed_roles(table, item_ids).items()}
        )
    if items.get("id", "id").lower() != "id" and (namesake := table.find(items["id"])):
        settings = {"item": namesake} | settings
    roles = {
        role: settings.get(role) or _first_of(candidates(table, role), f"events.{role}", draft)
        for role in ("user", "item", "time")
    }
    if not roles["item"] and item_ids:
        joins = {
            column: len(item_ids.intersection(sample(table, column)))
            for column in table.columns
            if column != roles["user"] and not re.fullmatch(_INDEX, column)
        }
        roles["item"] = max(joins, key=joins.__getitem__) if any(joins.values()) else None
    return settings | {role: column or "?" for role, column in roles.items() if column or role != "time"}


def _signals(table: Table, events: Settings, draft: Draft) -> Settings:
    signals = guess_signals(table, events["user"], draft.to_do)
    if not {"explicit_positive", "implicit_positive"} & signals.keys():
        signals["implicit_positive"] = "not (" + " or ".join(signals.values()) + ")" if signals else "true"
        draft.to_do.append(
            "No column looks like a like, a rating or a watch time, so plain events count as implicit positives. "
            "Edit [signals]."
        )
    return signals


def _window(table: Table, events: Settings, draft: Draft) -> dict[str, Settings]:
    """Also settles the time's format, in `events`."""
    if unknown := [f"events.{role}" for role in ("user", "item") if events[role] == "?"]:
        draft.to_do.append(f"Set {' and '.join(unknown)} to the right one of: {', '.join(table.columns)}.")
        return {}
    if "time" not in events:
        draft.guesses.append("no column looks like a time, so the whole log is one window")
        user = table.id(table.column(events["user"], "events.user"))
        draft.active_users = table.database.value(
            f"select count(*) from (select 1 from {VIEW} group by {user} having count(*) >= {Cohorts().min_events})"
        )
        if loose := [column for column in table.columns if re.search(r"(?i)time|year|_at$|_ts$", column)]:
            draft.to_do.append(
                f"If one of these says when an event happened, name it in events.time: {', '.join(loose)}."
            )
        return {}
    try:
        times = read_times(
            table,
            table.column(events["time"], "events.time"),
            time_format=events.get("time_format"),
            zone="UTC",
            decimal=None,
        )
    except GistError as error:
        draft.to_do.append(str(error))
        return {}
    if times.format != "epoch":
        events["time_format"] = times.format
    if times.format in ("iso", "day-first", "month-first"):
        draft.guesses.append("times that name no zone are in UTC; if not, set events.timezone")
    window = Window()
    table.database.rows(
        f"create table days as select {table.id(table.column(events['user'], 'events.user'))} as user_id, "
        f"{times.microseconds} // {MICROSECONDS_A_DAY} as day, count(*) as events from {VIEW} group by all"
    )
    by_day = table.database.rows("select day, count(*) from days where day between 0 and 50000 group by all")
    [(in_latest, in_any)] = table.database.rows(
        "select count(*) filter (age = 0), count(distinct user_id) from (select user_id, floor(($last - day) / $days) "
        "as age from days group by all having sum(events) >= $min_events)",
        last=(last := last_busy_day(dict(by_day), window.days)),
        days=window.days,
        min_events=Cohorts().min_events,
    )
    is_sparse = 3 * in_latest < max(in_any, 1)
    draft.guesses.append(
        f'window.align = "user", since few users are active in the last {window.days} days'
        if is_sparse
        else f'window.align = "calendar": the log\'s last {window.days} days'
    )
    draft.active_users = in_any if is_sparse else in_latest
    draft.last_busy_day = datetime.date(1970, 1, 1) + datetime.timedelta(days=last)
    return {"window": {"days": window.days, "align": "user" if is_sparse else "calendar"}}


def _embedding(table: Table, items: Settings) -> dict[str, Settings]:
    """A multilingual model where much of the text is in another script, or a stronger and finer one where it labels."""
    texts = sample(table, column) if (column := table.find(items["text"][0])) else []
    foreign = sum(
        is_chinese(own) or 2 * sum(letter.isalpha() and not letter.isascii() for letter in own) > len(own)
        for own in texts
    )
    english = DEFAULT_EMBEDDING_MODEL if "category" in items else LABELLING_EMBEDDING_MODEL
    model = MULTILINGUAL_EMBEDDING_MODEL if foreign > 0.3 * len(texts) else english
    return {"embedding": {"model": model, "precision": "int8" if "category" in items else "fp32"}}


def _relative(location: str, folder: Path) -> str:
    if "://" in location or is_database_url(location):
        return location if "${" in location else public_url(location)
    relative = Path(os.path.relpath(location, folder))
    return relative.as_posix() if relative.parts.count("..") <= 2 else Path(location).absolute().as_posix()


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
            is_long = isinstance(value, str) and "\n" in value  # a preset's query
            item = tomlkit.string(value, multiline=True) if is_long else tomlkit.item(value)
            if comment := _COMMENTS.get(f"{section}.{setting}"):
                item.comment(comment)
            table[setting] = item
        document[section] = table
    return tomlkit.dumps(document)
