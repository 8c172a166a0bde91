"""The items that `privacy.exclude_categories` removes: those in the categories, and those on the same subject."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.errors import GistError, suggest
from gist_data.evidence import UNASSIGNED
from gist_data.taxonomy.exchange import split_path
from gist_data.taxonomy.model import UNASSIGNED_NAME, fit_sample
from gist_data.text.embeddings import Embedder, unit

_EXAMPLES = 1_000
_FEWEST_VOTERS = 30
_OTHERS_PER_VOTER = 5
_NEIGHBOURS = 10
_VOTES = 2  # a text is near a subject if so many of its nearest neighbours are examples of it
_OUTER_EXAMPLES = 0.35  # or if it lies closer to the subject's centre than this share of the examples
_LOWEST_FIT = 0.2  # a cosine between centred vectors
_TEXTS_PER_BLOCK = 2_000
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
    category_ids: set[int] = set()
    subjects: list[list[str]] = []
    filed_keys: set[int] = set()
    if wanted:
        category_ids, subjects, filed_keys = _subjects(warehouse, wanted, common)
    others = common[~common["category_id"].isin(category_ids)]
    is_near = pd.Series(near_any(subjects, others["item_text"].tolist(), embedder), others.index)
    # A category that is mostly near has the same subject, and its name would tell of it.
    near_share = is_near.groupby(others["category_id"]).mean().drop(UNASSIGNED, errors="ignore")
    category_ids |= set(near_share.index[near_share > _NEAR_SHARE_OF_A_CATEGORY].tolist())
    is_inside = items["category_id"].isin(category_ids) | items["item_key"].isin(filed_keys)
    is_near = is_near.reindex(items.index, fill_value=False)
    warehouse.put("excluded_items", items.loc[is_inside | is_near, ["item_key"]])
    return {
        "category_ids": sorted(category_ids - {UNASSIGNED}),
        "items": int((is_inside & items["is_common"]).sum()),
        "near_items": int((is_near & ~is_inside).sum()),
    }


def near_any(subjects: list[list[str]], texts: list[str], embedder: Embedder) -> NDArray:
    """Marks the texts that are on one of the subjects, each given by examples. docs/privacy.md has the rule."""
    if not (subjects and texts):
        return np.zeros(len(texts), dtype=bool)
    others = embedder.embed(fit_sample(texts))
    mean = others.mean(axis=0)
    others = unit(others - mean)
    examples_by_subject = [unit(embedder.embed(examples) - mean) for examples in subjects]
    is_near = []
    for block in embedder.blocks(texts):
        for vectors in np.array_split(unit(block - mean), 1 + len(block) // _TEXTS_PER_BLOCK):
            # One more place is counted because each text is its own nearest neighbour.
            rivals = _nth_highest(vectors @ others.T, _NEIGHBOURS - _VOTES + 2)
            by_subject = [_is_near(vectors, examples, rivals, len(others)) for examples in examples_by_subject]
            is_near.append(np.any(by_subject, axis=0))
    return np.concatenate(is_near)


def _is_near(vectors: NDArray, examples: NDArray, rivals: NDArray, others: int) -> NDArray:
    """Enough of a text's nearest neighbours are examples, or it lies nearer to their centre than many of them do."""
    # The examples are thinned, so that a large subject does not win the vote by its numbers alone.
    voter_count = max(others // _OTHERS_PER_VOTER, _FEWEST_VOTERS)
    voters = examples[:: max(len(examples) // voter_count, 1)]
    total = examples.sum(axis=0)
    leave_one_out_fits = (examples * unit(total - examples)).sum(axis=1)
    is_central = vectors @ unit(total) > max(np.quantile(leave_one_out_fits, _OUTER_EXAMPLES), _LOWEST_FIT)
    return is_central | (_nth_highest(vectors @ voters.T, _VOTES) > rivals)


def _nth_highest(fits: NDArray, place: int) -> NDArray:
    place = min(place, fits.shape[1])
    return np.partition(fits, -place, axis=1)[:, -place]


def _subjects(
    warehouse: Warehouse, wanted: list[str], common: pd.DataFrame
) -> tuple[set[int], list[list[str]], set[int]]:
    """Returns the ids that the config names, example texts of each subject, and the items that are filed under one.

    The config names a category by its id, its name or an ancestor's name. A value of the team's own column counts
    too where it is no category of this build, as does a dormant category.
    """
    categories = warehouse.rows("select category_id, category_name, parent_name from categories")
    dormant = warehouse.rows("select category_id, category_name, parent_name from dormant_categories")
    labelled = warehouse.rows(statement("taxonomy/items_of_labels"))
    category_ids: set[int] = set()
    filed_keys: set[int] = set()
    subjects: dict[str, list[str]] = {}
    for entry in wanted:
        folded = entry.strip().casefold()
        matches, dormant_matches = _matches(folded, categories), _matches(folded, dormant)
        matched_names = {name.casefold() for name in matches.values()}
        in_column = [row for row in labelled if folded in _names(*row[:2]) or row[0].casefold() in matched_names]
        if not (matches or dormant_matches or in_column):
            raise GistError(
                f"privacy.exclude_categories names '{entry}', which is no category of this build. "
                f"{suggest(entry, [name for _, name, _ in categories])} `gist-data taxonomy` lists them."
            )
        category_ids |= matches.keys()
        for number, name in (matches | dormant_matches).items():
            texts = common.loc[common["is_sure"] & (common["category_id"] == number), "item_text"]
            subjects.setdefault(name.casefold(), [name]).extend(texts)
        for name, _, texts, item_keys in in_column:
            filed_keys.update(item_keys)
            subjects.setdefault(name.casefold(), [name]).extend(texts)
    subjects.pop(UNASSIGNED_NAME.casefold(), None)
    return category_ids, [fit_sample(texts, _EXAMPLES) for texts in subjects.values()], filed_keys


def _matches(folded: str, categories: list[tuple[int, str, str]]) -> dict[int, str]:
    return {number: name for number, name, parent in categories if folded in _names(name, parent) | {str(number)}}


def _names(name: str, parent: str) -> set[str]:
    """Returns every case-folded name by which the config may refer to this category."""
    ancestors, leaf = split_path(name, "") if name.strip("/ >") else ("", name)
    names = (name, leaf, *ancestors.split(" > "), *parent.split(" > "))
    return {part.casefold() for part in names if part}
