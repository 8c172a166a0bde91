"""The items that `privacy.exclude_categories` removes: those in the categories, and those on the same subject."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError, suggest
from gist_data.evidence import UNASSIGNED
from gist_data.taxonomy.exchange import split_path
from gist_data.taxonomy.model import UNASSIGNED_NAME, fit_sample
from gist_data.text.embeddings import Embedder, unit

_EXAMPLES, _FEWEST_VOTERS = 1_000, 30
_NEIGHBOURS, _VOTES = 10, 2
_OUTER_EXAMPLES, _LOWEST_FIT = 0.35, 0.2  # on centred vectors
_NEAR_SHARE_OF_A_CATEGORY = 0.5


def exclude_items(warehouse: Warehouse, config: Config, embedder: Embedder) -> dict[str, Any]:
    """Makes `excluded_items`. Only the catalogue and the common items decide, and only common items are counted."""
    wanted = config.privacy.exclude_categories
    items = warehouse.frame(
        "select item_key, item_text, category_id, is_sure, is_common from items join item_categories using (item_key) "
        "join item_counts using (item_key) where $any order by item_key",
        any=bool(wanted),
    )
    common = items[items["is_common"]]
    category_ids, subjects = _subjects(warehouse, wanted, common) if wanted else (set(), [])
    others = common[~common["category_id"].isin(category_ids)]
    is_near = pd.Series(near_any(subjects, others["item_text"].tolist(), embedder), others.index)
    # A category that is mostly near has the same subject, and its name would tell of it.
    near_share = is_near.groupby(others["category_id"]).mean().drop(UNASSIGNED, errors="ignore")
    category_ids |= set(near_share.index[near_share > _NEAR_SHARE_OF_A_CATEGORY].tolist())
    is_inside, is_near = items["category_id"].isin(category_ids), is_near.reindex(items.index, fill_value=False)
    warehouse.put("excluded_items", items.loc[is_inside | is_near, ["item_key"]])
    return {
        "category_ids": sorted(category_ids - {UNASSIGNED}),
        "items": int((is_inside & items["is_common"]).sum()),
        "near_items": int((is_near & ~is_inside).sum()),
    }


def near_any(subjects: list[list[str]], texts: list[str], embedder: Embedder) -> NDArray:
    """Which texts are on one of the subjects, each of which is given by examples. docs/privacy.md has the rule."""
    if not (subjects and texts):
        return np.zeros(len(texts), dtype=bool)
    others = embedder.embed(fit_sample(texts))
    usual = others.mean(axis=0)
    others, examples = unit(others - usual), [unit(embedder.embed(own) - usual) for own in subjects]
    is_near = []
    for block in embedder.blocks(texts):
        for vectors in np.array_split(unit(block - usual), 1 + len(block) // 2_000):
            # A text is its own nearest neighbour, which makes up the count.
            rivals = _nth_highest(vectors @ others.T, _NEIGHBOURS - _VOTES + 2)
            is_near.append(np.any([_is_near(vectors, own, rivals, len(others)) for own in examples], axis=0))
    return np.concatenate(is_near)


def _is_near(vectors: NDArray, examples: NDArray, rivals: NDArray, others: int) -> NDArray:
    """Enough of a text's nearest neighbours are examples, or it lies nearer to their centre than many of them do."""
    voters = examples[:: max(len(examples) // max(others // 5, _FEWEST_VOTERS), 1)]  # or sheer numbers would win
    total = examples.sum(axis=0)
    own_fits = (examples * unit(total - examples)).sum(axis=1)
    is_central = vectors @ unit(total) > max(np.quantile(own_fits, _OUTER_EXAMPLES), _LOWEST_FIT)
    return is_central | (_nth_highest(vectors @ voters.T, _VOTES) > rivals)


def _nth_highest(fits: NDArray, place: int) -> NDArray:
    place = min(place, fits.shape[1])
    return np.partition(fits, -place, axis=1)[:, -place]


def _subjects(warehouse: Warehouse, wanted: list[str], common: pd.DataFrame) -> tuple[set[int], list[list[str]]]:
    """The ids that the config names, by id, name or an ancestor's name, and example texts of each subject.

    A value of the team's own column counts too where it has too few viewers to be a category of this build.
    """
    categories = warehouse.rows("select category_id, category_name, parent_name from categories")
    labelled = warehouse.frame(
        "select source_category, coalesce(source_parent, '') as parent, list(item_text) as texts from items "
        "where source_category is not null and item_text is not null group by all order by 1, 2"
    )
    category_ids: set[int] = set()
    subjects: dict[str, list[str]] = {}
    for entry in wanted:
        folded = entry.strip().casefold()
        matches = {
            number: name for number, name, parent in categories if folded in _names(name, parent) | {str(number)}
        }
        in_column = [row for row in labelled.to_numpy().tolist() if folded in _names(*row[:2])]
        if not (matches or in_column):
            raise GistError(
                f"privacy.exclude_categories names '{entry}', which is no category of this build. "
                f"{suggest(entry, [name for _, name, _ in categories])} `gist-data taxonomy` lists them."
            )
        category_ids |= matches.keys()
        for number, name in matches.items():
            texts = common.loc[common["is_sure"] & (common["category_id"] == number), "item_text"]
            subjects.setdefault(name.casefold(), [name]).extend(texts)
        for name, _, texts in in_column:
            subjects.setdefault(name.casefold(), [name]).extend(texts)
    subjects.pop(UNASSIGNED_NAME.casefold(), None)
    return category_ids, [fit_sample(texts, _EXAMPLES) for texts in subjects.values()]


def _names(name: str, parent: str) -> set[str]:
    ancestors, leaf = split_path(name, "") if name.strip("/ >") else ("", name)
    return {own.casefold() for own in (name, leaf, *ancestors.split(" > "), *parent.split(" > "))} - {""}
