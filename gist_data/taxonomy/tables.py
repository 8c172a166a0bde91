"""Makes a build's `categories` and `item_categories`, from whichever source of labels the config names."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gist_data.config import Config
from gist_data.display.progress import say, warn
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.evidence import UNASSIGNED
from gist_data.llm.chat import Chat
from gist_data.sources.screening import Screen
from gist_data.taxonomy.anchor import anchor_by_names
from gist_data.taxonomy.catch_alls import without_catch_alls
from gist_data.taxonomy.column import confirmed, label_by_column
from gist_data.taxonomy.discover import discover
from gist_data.taxonomy.exchange import COLUMNS, read_taxonomy, write_taxonomy
from gist_data.taxonomy.kept import renamed
from gist_data.taxonomy.llm.design import design_taxonomy
from gist_data.taxonomy.llm.labelling import Labelling, label_with_llm
from gist_data.taxonomy.llm.verdicts import author_of, read_verdicts, write_verdicts
from gist_data.taxonomy.margins import label_by_margin
from gist_data.taxonomy.model import UNASSIGNED_NAME, Category, Labels, Taxonomy, fit_sample
from gist_data.taxonomy.names import rename_with_llm
from gist_data.taxonomy.watched import watched_items
from gist_data.text.embeddings import Embedder

TAXONOMY_FILE = "taxonomy.csv"
VERDICTS_FILE = "labels.json"
_LOW_AGREEMENT = 0.8


@dataclass(frozen=True)
class Supplied:
    """The categories that the config gives. `continues_kept` holds when every id means what it meant before."""

    taxonomy: Taxonomy | None
    continues_kept: bool = False
    verdicts: Path | None = None


def supplied_taxonomy(config: Config, kept: Path | None, embedder: Embedder | None) -> Supplied:
    """`kept` is the record of the release that taxonomy.keep names."""
    from_file = read_taxonomy(config.taxonomy.path, embedder) if config.taxonomy.path else None
    if kept is None:
        return Supplied(from_file)
    earlier = read_taxonomy(str(kept / TAXONOMY_FILE), embedder)
    if from_file is None:
        taxonomy = earlier
    elif embedder:
        taxonomy = renamed(earlier, from_file)
    else:
        # Names alone cannot show whether the file continues the release, and the centres need an embedder.
        taxonomy = from_file
    continues = taxonomy.ids == earlier.ids
    verdicts = kept / VERDICTS_FILE
    llm = config.taxonomy.llm
    if continues and llm and verdicts.exists() and author_of(verdicts) == llm.model:
        return Supplied(taxonomy, continues, verdicts)
    return Supplied(taxonomy, continues)


def make_labels(
    warehouse: Warehouse, config: Config, embedder: Embedder, *, kept: Path | None, chat: Chat | None, folder: Path
) -> dict[str, Any]:
    """`folder` gets the taxonomy, in the form that can be edited and fed back, and an LLM's verdicts."""
    items, settings = watched_items(warehouse), config.taxonomy
    is_common = items["is_common"].to_numpy()
    supplied = supplied_taxonomy(config, kept, embedder)
    (folder / VERDICTS_FILE).unlink(missing_ok=True)
    facts: dict[str, Any] = {}

    def ask_llm(chat: Chat, count: int, taxonomy: Taxonomy, asked: pd.DataFrame) -> Labels:
        earlier = read_verdicts(supplied.verdicts) if supplied.verdicts else {}
        labelling = label_with_llm(taxonomy, asked, embedder, chat, count=count, kept=earlier, min_fit=settings.min_fit)
        write_verdicts(labelling.verdicts, chat.endpoint.model, folder / VERDICTS_FILE)
        facts.update(_reported(labelling, chat.endpoint.model))
        return labelling.labels

    if config.items.category:
        items = without_catch_alls(items, warehouse, embedder)
        labels = label_by_column(items, supplied.taxonomy, embedder, min_fit=settings.min_fit)
        if chat and settings.label_items:
            labels = confirmed(labels, items, embedder, functools.partial(ask_llm, chat, settings.label_items))
    else:
        taxonomy = _taxonomy(supplied.taxonomy, items.loc[is_common, "item_text"].tolist(), config, embedder, chat)
        if chat and settings.label_items:
            labels = ask_llm(chat, settings.label_items, taxonomy, items)
        else:
            labels = label_by_margin(taxonomy, items, embedder)
    if not labels.is_sure[is_common].any():
        raise GistError(
            "No item clearly fits a category. Check the taxonomy's language against the items', or lower "
            "taxonomy.min_fit. Texts that are all alike need labels from items.category."
        )

    taxonomy = labels.taxonomy
    _store_labels(warehouse, labels, items["item_key"])
    write_taxonomy(taxonomy, embedder.name, folder / TAXONOMY_FILE)
    # A file's categories are defined by the file, though their centres follow each month's items.
    defining = supplied.taxonomy if supplied.taxonomy and settings.path else taxonomy
    return facts | {
        "identity": defining.identity,
        "continues_kept": supplied.continues_kept,
        "categories": len(taxonomy.categories),
        "common_items": int(is_common.sum()),
        "sure_items": int(labels.is_sure[is_common].sum()),
        "unassigned_items": int((labels.category_ids[is_common] == UNASSIGNED).sum()),
    }


def _store_labels(warehouse: Warehouse, labels: Labels, item_keys: pd.Series) -> None:
    by_id = sorted(labels.taxonomy.categories, key=lambda category: category.id)
    categories = [Category(UNASSIGNED, UNASSIGNED_NAME), *by_id]
    warehouse.put("categories", pd.DataFrame(map(dataclasses.astuple, categories), columns=COLUMNS))
    warehouse.put(
        "item_categories",
        pd.DataFrame({"item_key": item_keys, "category_id": labels.category_ids, "is_sure": labels.is_sure}),
    )


def _taxonomy(
    supplied: Taxonomy | None, texts: list[str], config: Config, embedder: Embedder, chat: Chat | None
) -> Taxonomy:
    """Returns the supplied, designed or discovered taxonomy, with a centre for every category."""
    settings, screen = config.taxonomy, Screen(config.items.deny)
    if supplied:
        return anchor_by_names(supplied, texts, embedder, min_fit=settings.min_fit)
    if chat and settings.label_items:
        return design_taxonomy(texts, embedder, chat, screen, categories=settings.categories, min_fit=settings.min_fit)
    taxonomy = discover(texts, embedder, settings)
    if settings.categories and len(taxonomy.categories) < settings.categories:
        warn(f"The items fill only {len(taxonomy.categories)} of the {settings.categories} categories asked for.")
    return rename_with_llm(taxonomy, fit_sample(texts), embedder, chat, screen) if chat else taxonomy


def _reported(labelling: Labelling, model: str) -> dict[str, Any]:
    agreement = labelling.agreement
    twice = f"; of {labelling.asked_twice:,} asked twice, {agreement:.0%} agree" if agreement is not None else ""
    say(f"  {model} read {labelling.asked:,} texts, and was unsure of {labelling.unsure:,}{twice}")
    if labelling.unreadable:
        warn(
            f"{model} gave no readable label for {labelling.unreadable:,} texts, so histories do not draw them. "
            "They are asked for again when the model's name or the categories change."
        )
    if agreement is not None and agreement < _LOW_AGREEMENT:
        warn(
            f"{model} gave the same label twice for only {agreement:.0%} of a sample. Use a stronger model in "
            "[taxonomy.llm], or merge categories that overlap: `gist-data taxonomy --out FILE` exports them."
        )
    return {"asked": labelling.asked, "asked_twice": labelling.asked_twice, "agreement": agreement}
