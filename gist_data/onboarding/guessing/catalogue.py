"""Guesses the settings of [items], and the embedding model that suits their text."""

import re

from gist_data.config import MULTILINGUAL_EMBEDDING_MODEL
from gist_data.errors import GistError
from gist_data.onboarding.guessing.columns import INDEX, id_columns, is_unnamed, name_columns, text_columns
from gist_data.onboarding.guessing.findings import Draft, Settings
from gist_data.onboarding.guessing.labels import find_label_columns
from gist_data.sources.languages import is_foreign
from gist_data.sources.log_text import holds_users_words
from gist_data.sources.tables import VIEW, Table
from gist_data.sources.values import mostly, sample
from gist_data.sources.visibility import find_visibility


def guess_items(table: Table, settings: Settings, draft: Draft) -> Settings:
    if is_unnamed(table, settings):
        settings = settings | name_columns(table, {"column_1": "item"})
        text = [column for column in table.columns if column != "item" and not _holds_numbers(table, column)]
        settings |= {"id": "item", "text": text[:3]}
    id_column = settings.get("id")
    if not id_column:
        id_column = draft.first_of(id_columns(table), "items.id")
    if not id_column:
        id_column = _first_if_an_id(table, draft)
    text = settings.get("text") or text_columns(table, others=[id_column])
    if not text:
        text = ["caption"]
        draft.to_do.append(
            f"No column of the items looks like text. Set items.text to some of: {', '.join(table.columns)}."
        )
    return settings | {"id": id_column, "text": text}


def _holds_numbers(table: Table, column: str) -> bool:
    return mostly([value[0].isdigit() and " " not in value for value in sample(table, column)])


def _first_if_an_id(table: Table, draft: Draft) -> str:
    columns = [column for column in table.columns if not re.fullmatch(INDEX, column)]
    if not columns or columns[0] in text_columns(table, others=[]):
        raise GistError(
            f"The items have no id column, only: {', '.join(table.columns)}. Add the log's item ids to them."
        )
    draft.to_do.append(f"No column of the items is named like an id. Check items.id, one of: {', '.join(columns)}.")
    return columns[0]


def guess_labels(table: Table, items: Settings, draft: Draft, *, id_column: str | None = None) -> Settings:
    """Guesses `category` and `parent`. Their columns leave the text, where they would give the labels away."""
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


def guess_text_in_log(table: Table, preset: Settings, events: Settings) -> list[str]:
    """Finds the log's columns that describe the item, and not what a user wrote about it."""
    text = preset.get("items", [{}])[0].get("text") or text_columns(table, others=list(map(str, events.values())))
    if not text or not all(map(table.find, text)):
        raise GistError("The log has no column of item text. Name the file that has it with --items.")
    user, item = table.find(events["user"]), table.find(events["item"])
    if not (user and item):
        return text
    shared = [name for name in text if not holds_users_words(table, str(table.find(name)), user=user, item=item)]
    if not shared:
        raise GistError(
            f"In the log, users have different text ({', '.join(text)}) for the same item. Those are their own words, "
            "such as reviews, which are never released. Name a catalogue of the items' texts with --items."
        )
    return shared


def guess_public(table: Table, items: Settings, draft: Draft, *, others: list[str]) -> Settings:
    found = find_visibility(table, used=[*others, *items["text"], items.get("category"), items.get("parent")])
    draft.to_do += [
        f"'{visibility.column}' seems to mark private items, but its values do not say which. Name the public ones in "
        "items.public, or the column in items.ignore."
        for visibility in found
        if not visibility.condition
    ]
    conditions = [visibility.condition for visibility in found if visibility.condition]
    return {"public": " and ".join(conditions)} if conditions else {}


def guess_embedding(table: Table, items: Settings) -> dict[str, Settings]:
    """Chooses a multilingual model for text that is not English, which is all that the default models read."""
    column = table.find(items["text"][0])
    if column and is_foreign(sample(table, column)):
        return {"embedding": {"model": MULTILINGUAL_EMBEDDING_MODEL}}
    return {}
