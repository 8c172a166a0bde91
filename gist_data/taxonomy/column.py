"""Labels from the team's own column. A value is a sure label, and the classifier places the blanks."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.config import MAX_CATEGORIES
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evidence import UNASSIGNED
from gist_data.taxonomy.exchange import split_path
from gist_data.taxonomy.model import UNASSIGNED_NAME, Category, Labels, Taxonomy, centres_of
from gist_data.text.embeddings import Embedder

_LISTED_IN_A_WARNING = 5


def label_by_column(items: pd.DataFrame, kept: Taxonomy | None, embedder: Embedder, *, min_fit: float) -> Labels:
    """Only common items make a category, and any spelling of its name counts."""
    items = items.astype(dict.fromkeys(("source_category", "source_parent"), "string"))
    is_common, is_blank = items["is_common"].to_numpy(), items["source_category"].isna().to_numpy()
    if not (is_common & ~is_blank).any():
        raise GistError(
            "items.category is blank, or names several categories, for every common item. Name another column."
        )
    values = _with_parents(_without_paths(items))
    taxonomy = _taxonomy(values[is_common & ~is_blank], kept)
    ids = {category.name.casefold(): category.id for category in taxonomy.categories}
    category_ids = values["name"].str.casefold().map(ids).fillna(UNASSIGNED).to_numpy(dtype=np.int64, copy=True)
    is_sure = category_ids != UNASSIGNED

    is_example = is_sure & is_common
    if is_blank.any() and is_example.any():
        texts = items["item_text"]
        centres = centres_of(texts[is_example].tolist(), category_ids[is_example], embedder, floor=min_fit)
        category_ids[is_blank] = _placed(items[is_blank], Taxonomy(taxonomy.categories, centres), embedder)
    return Labels(taxonomy, category_ids, is_sure)


def _placed(items: pd.DataFrame, taxonomy: Taxonomy, embedder: Embedder) -> NDArray:
    """Places the items that have no label. One that lists several categories goes to the nearest of those."""
    texts = items["item_text"]
    category_ids = taxonomy.assign(embedder.blocks(texts.tolist()))
    names = {category.id: category.name.casefold() for category in taxonomy.categories}
    rows_by_list = defaultdict(list)
    for row in np.flatnonzero(items["listed_categories"].notna()):
        rows_by_list[frozenset(items["listed_categories"].iloc[row])].append(row)
    for listed, rows in rows_by_list.items():
        leaves = {split_path(name, "")[1].casefold() for name in listed}
        centres = [replace(centre, floor=-1) for centre in taxonomy.centres if names[centre.category_id] in leaves]
        if centres:
            category_ids[rows] = Taxonomy([], centres).assign(embedder.blocks(texts.iloc[rows].tolist()))
    return category_ids


def confirmed(
    labels: Labels, items: pd.DataFrame, embedder: Embedder, read: Callable[[Taxonomy, pd.DataFrame], Labels]
) -> Labels:
    """A label stays sure only where a reader of the text alone gives the same. Many texts do not show their subject."""
    rows = np.flatnonzero(labels.is_sure & items["is_common"].to_numpy())
    centres = centres_of(items["item_text"].iloc[rows].tolist(), labels.category_ids[rows], embedder, floor=-1)
    reading = read(Taxonomy(labels.taxonomy.categories, centres), items.iloc[rows])
    is_sure = np.zeros(len(items), dtype=bool)
    is_sure[rows] = reading.is_sure & (reading.category_ids == labels.category_ids[rows])
    return Labels(labels.taxonomy, labels.category_ids, is_sure)


def examples_in(sample: pd.DataFrame, labels: Labels, items: pd.DataFrame) -> pd.DataFrame:
    """Returns `text` and `category_id` for the sampled texts whose value stands for one category."""
    is_known = labels.is_sure & items["is_common"].to_numpy()
    by_value = pd.Series(labels.category_ids[is_known]).groupby(
        items["source_category"][is_known].str.lower().to_numpy()
    )
    category_ids = sample["spelling"].str.lower().map(by_value.first()[by_value.nunique() == 1])
    return (
        pd.DataFrame({"text": sample["item_text"], "category_id": category_ids}).dropna().astype({"category_id": int})
    )


def _without_paths(items: pd.DataFrame) -> pd.DataFrame:
    """`Sports > Golf` is the category Golf under Sports, as it is in a taxonomy's file."""
    values = items["source_category"]
    parts = {value: split_path(value, "") for value in values.dropna().unique() if value.strip("/ >")}
    names = values.map({value: name for value, (_, name) in parts.items()}).astype("string")
    ancestors = values.map({value: path for value, (path, _) in parts.items() if path}).astype("string")
    # Under one stated parent, only its path tells `Tennis > Other` from `Golf > Other`.
    paths = ancestors.str.casefold().where(items["is_common"])
    is_shared = paths.groupby([names.str.casefold(), items["source_parent"].str.casefold()]).transform("nunique") > 1
    qualified_names = names + " (" + ancestors.str.replace(" > ", ", ") + ")"
    return items.assign(
        source_category=names.mask(is_shared.fillna(False) & ancestors.notna(), qualified_names),
        source_parent=items["source_parent"].fillna(ancestors),
    )


def _with_parents(items: pd.DataFrame) -> pd.DataFrame:
    """Returns each item's `name` and `parent`.

    A blank parent becomes the name's usual one. A name that occurs under two parents becomes two categories.
    """
    names = items["source_category"]
    folded = names.str.casefold()
    stated = items[items["is_common"]].dropna(subset=["source_category", "source_parent"])
    if stated.empty:
        return pd.DataFrame({"name": names, "parent": ""})
    spelling = stated["source_parent"].groupby(stated["source_parent"].str.casefold()).min()
    parents = items["source_parent"].str.casefold().map(spelling)
    by_name = parents[stated.index].groupby(folded[stated.index])
    usual_parent = by_name.agg(lambda stated_parents: stated_parents.mode()[0])
    parents = parents.fillna(folded.map(usual_parent)).fillna("")
    is_shared = folded.map(by_name.nunique()) > 1
    if is_shared.any():
        shared = names[is_shared & items["is_common"]].groupby(folded).min().tolist()
        listed = ", ".join(map(repr, shared[:_LISTED_IN_A_WARNING]))
        if len(shared) > _LISTED_IN_A_WARNING:
            listed += " and more"
        warn(
            f"items.parent gives several parents to {listed}. "
            "Each pair is a category of its own; mend the column if not."
        )
    return pd.DataFrame({"name": names.mask(is_shared, names + " (" + parents + ")"), "parent": parents})


def _capitals_last(name_and_parent: list[str]) -> tuple[str, bool, str, str]:
    """Sorts a name in capitals after its other spellings, because the first spelling is the one shown."""
    name, parent = name_and_parent
    return name.casefold(), name.isupper(), name, parent


def _taxonomy(values: pd.DataFrame, kept: Taxonomy | None) -> Taxonomy:
    kept_categories = kept.categories if kept else []
    by_name = {category.name.casefold(): category for category in kept_categories}
    next_id = max((category.id for category in by_name.values()), default=0) + 1
    for name, parent in sorted(values.drop_duplicates().to_numpy().tolist(), key=_capitals_last):
        known = by_name.get(name.casefold())
        if known:
            by_name[name.casefold()] = Category(known.id, known.name, parent or known.parent, known.keywords)
        elif name.casefold() != UNASSIGNED_NAME.casefold():
            by_name[name.casefold()] = Category(next_id, name, parent)
            next_id += 1
    if len(by_name) > MAX_CATEGORIES:
        raise GistError(
            f"items.category has {len(by_name):,} values, past the limit of {MAX_CATEGORIES:,}. Use a coarser column."
        )
    return Taxonomy(list(by_name.values()), [])
