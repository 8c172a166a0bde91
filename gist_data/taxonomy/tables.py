"""Makes a build's `categories` and `item_categories`, with what a review and the next release need of them."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gist_data.config import Config
from gist_data.display.progress import warn
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.evidence import UNASSIGNED
from gist_data.llm.chat import Chat
from gist_data.sources.locate import named
from gist_data.storage.files import write_text
from gist_data.taxonomy.catch_alls import sample_of_labels, without_catch_alls
from gist_data.taxonomy.exchange import COLUMNS, read_taxonomy, taxonomy_csv
from gist_data.taxonomy.kept import renamed
from gist_data.taxonomy.labeller import Labeller
from gist_data.taxonomy.llm.verdicts import author_of, read_verdicts, write_verdicts
from gist_data.taxonomy.model import UNASSIGNED_NAME, Category, Labels, Taxonomy
from gist_data.taxonomy.overrides import Override, corrected, corrections_of
from gist_data.taxonomy.watched import watched_items
from gist_data.text.spread import SpreadEmbedder

TAXONOMY_FILE = "taxonomy.csv"
VERDICTS_FILE = "labels.json"


@dataclass(frozen=True)
class Supplied:
    """The categories that the config gives. `continues_kept` holds when every id means what it meant before."""

    taxonomy: Taxonomy | None
    continues_kept: bool = False
    verdicts: Path | None = None


def supplied_taxonomy(config: Config, kept: Path | None, embedder: SpreadEmbedder | None) -> Supplied:
    """`kept` is the record of the release whose categories are kept."""
    from_file = _read(config.taxonomy.path, embedder) if config.taxonomy.path else None
    if kept is None:
        return Supplied(from_file)
    earlier = _read(str(kept / TAXONOMY_FILE), embedder)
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
    warehouse: Warehouse,
    config: Config,
    embedder: SpreadEmbedder,
    *,
    kept: Path | None,
    overrides: list[Override],
    chat: Chat | None,
    folder: Path,
) -> dict[str, Any]:
    """`folder` gets the taxonomy, with its centres and its dormant categories, and an LLM's verdicts."""
    items, settings = watched_items(warehouse), config.taxonomy
    is_common = items["is_common"].to_numpy()
    catalogue = warehouse.frame("select item_key, item_id, item_text from items where $any", any=bool(overrides))
    corrections = corrections_of(overrides, catalogue)
    supplied = supplied_taxonomy(config, kept, embedder)
    labeller = Labeller(config, embedder, chat, read_verdicts(supplied.verdicts) if supplied.verdicts else {})
    if config.items.category:
        sample = sample_of_labels(warehouse)
        labels, support = labeller.from_column(without_catch_alls(items, sample, embedder), supplied.taxonomy, sample)
    else:
        labels, support = labeller.from_texts(items, supplied.taxonomy)

    taxonomy, earlier = labels.taxonomy, supplied.taxonomy or Taxonomy([], [])
    dormant = earlier.only(earlier.ids - taxonomy.ids)
    if corrections:
        values = warehouse.rows("select distinct source_category from items where source_category is not null")
        absent = [*(value for (value,) in values), *(category.name for category in earlier.categories)]
        labels = corrected(labels, items["item_key"], corrections, absent=absent)
    if not labels.is_sure[is_common].any():
        raise GistError(
            "No item clearly fits a category. Check the taxonomy's language against the items', or lower "
            "taxonomy.min_fit. Texts that are all alike need labels from items.category."
        )
    if kept and not settings.path:
        _warn_of_changes(kept.name, added=taxonomy.only(taxonomy.ids - earlier.ids), dormant=dormant)

    _store_labels(warehouse, labels, items["item_key"], dormant)
    _store_doubts(warehouse, support.assign(item_key=items["item_key"].iloc[support.index]), corrections)
    recorded = Taxonomy(taxonomy.categories + dormant.categories, taxonomy.centres + dormant.centres)
    write_text(folder / TAXONOMY_FILE, taxonomy_csv(recorded, embedder.name))
    (folder / VERDICTS_FILE).unlink(missing_ok=True)
    if labeller.reader:
        write_verdicts(labeller.verdicts, labeller.reader.endpoint.model, folder / VERDICTS_FILE)
    # A file's categories are defined by the file, though their centres follow each month's items.
    defining = earlier if settings.path else taxonomy
    return labeller.facts | {
        "identity": defining.identity,
        "continues_kept": supplied.continues_kept,
        "categories": len(taxonomy.categories),
        "kept_categories": len(taxonomy.ids & earlier.ids) if kept else 0,
        "common_items": int(is_common.sum()),
        "sure_items": int(labels.is_sure[is_common].sum()),
        "corrected_items": int(items.loc[is_common, "item_key"].isin(list(corrections)).sum()),
        "unassigned_items": int((labels.category_ids[is_common] == UNASSIGNED).sum()),
    }


def _read(location: str, embedder: SpreadEmbedder | None) -> Taxonomy:
    taxonomy = read_taxonomy(location, embedder)
    if embedder is None:
        return taxonomy
    centres = [dataclasses.replace(centre, vector=embedder.on_this_scale(centre.vector)) for centre in taxonomy.centres]
    return Taxonomy(taxonomy.categories, centres)


def _warn_of_changes(version: str, *, added: Taxonomy, dormant: Taxonomy) -> None:
    if added.categories:
        names = named([repr(category.name) for category in added.categories])
        warn(f"Some items fit none of the categories kept from {version}, so these are new: {names}.")
    if dormant.categories:
        names = named([repr(category.name) for category in dormant.categories])
        warn(f"These categories kept from {version} have no items now, and are left out until they do: {names}.")


def _store_labels(warehouse: Warehouse, labels: Labels, item_keys: pd.Series, dormant: Taxonomy) -> None:
    by_id = sorted(labels.taxonomy.categories, key=lambda category: category.id)
    warehouse.put("categories", _table_of([Category(UNASSIGNED, UNASSIGNED_NAME), *by_id]))
    warehouse.put("dormant_categories", _table_of(dormant.categories))
    warehouse.put(
        "item_categories",
        pd.DataFrame({"item_key": item_keys, "category_id": labels.category_ids, "is_sure": labels.is_sure}),
    )


def _table_of(categories: list[Category]) -> pa.Table:
    schema = pa.schema(zip(COLUMNS, (pa.int64(), pa.string(), pa.string(), pa.string()), strict=True))
    rows = [dict(zip(COLUMNS, dataclasses.astuple(category), strict=True)) for category in categories]
    return pa.Table.from_pylist(rows, schema)


def _store_doubts(warehouse: Warehouse, support: pd.DataFrame, corrections: dict[int, str]) -> None:
    """A label that the team has corrected or confirmed is in no doubt."""
    warehouse.put("label_support", support[~support["item_key"].isin(list(corrections))].reset_index(drop=True))
    columns = {"item_key": pa.array(corrections, pa.int32()), "category": pa.array(corrections.values(), pa.string())}
    warehouse.put("corrections", pa.table(columns))
