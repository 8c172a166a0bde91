"""Finds a label that a team or a topic model gives to items of any subject, whatever it is called."""

import numpy as np
import pandas as pd

from gist_data.display.progress import warn
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.taxonomy.clusters import nearest_neighbours
from gist_data.text.embeddings import Embedder, unit
from gist_data.text.repeats import without_numbered_parts

_SAMPLED_ITEMS, _SAMPLED_LABELS = 1_500, 75
_FEWEST_ITEMS, _FEWEST_LABELS = 8, 4
_NEIGHBOURS = 5
_CLEARLY_TOGETHER = 0.2  # the least that the usual label's items keep together, for any label to be judged
_OF_THE_USUAL_LIKENESS, _OF_THE_USUAL_TOGETHERNESS = 0.13, 0.33  # a catch-all stays below both shares
_ERROR = 0.17  # of a likeness. Divided by a label's items, it is about two standard errors.


def sample_of_labels(warehouse: Warehouse) -> pd.DataFrame:
    """Returns `item_text`, `label` in lower case, and its `spelling`. It is of the catalogue, so no user has a say."""
    return warehouse.frame(statement("taxonomy/texts_of_labels"), items=_SAMPLED_ITEMS, labels=_SAMPLED_LABELS)


def without_catch_alls(items: pd.DataFrame, sample: pd.DataFrame, embedder: Embedder) -> pd.DataFrame:
    """Blanks the labels that are catch-alls in that sample."""
    found = catch_alls(sample["item_text"].tolist(), sample["label"], embedder)
    if not found:
        return items
    spellings = dict(zip(sample["label"], sample["spelling"], strict=True))
    listed = ", ".join(spellings[label] for label in found)
    warn(f"The items under these labels have nothing in common, so they are read as blanks: {listed}.")
    is_caught = items["source_category"].str.lower().isin([spellings[label].lower() for label in found])
    return items.assign(source_category=items["source_category"].mask(is_caught))


def catch_alls(texts: list[str], labels: pd.Series, embedder: Embedder) -> list[str]:
    """Finds the labels whose texts are hardly more alike, and hardly more often neighbours, than any others.

    A broad subject fails only the first test, and one with a close sibling only the second.
    """
    sample = _counted_once(texts, labels)
    sizes = sample["label"].value_counts()
    if len(sizes) < _FEWEST_LABELS or sizes.iloc[0] < _FEWEST_ITEMS:
        return []
    vectors, names = embedder.embed(sample["text"].tolist()), sample["label"].to_numpy()
    is_same, is_other = names[:, None] == names, ~np.eye(len(names), dtype=bool)

    directions = unit(vectors - vectors.mean(axis=0))
    cosines = directions @ directions.T
    to_own_label = (cosines * (is_same & is_other)).sum(axis=1) / np.maximum(is_same.sum(axis=1) - 1, 1)
    likeness = pd.Series(to_own_label).groupby(names).mean()[sizes.index]

    is_neighbour = np.zeros_like(is_same)
    np.put_along_axis(is_neighbour, nearest_neighbours(directions, _NEIGHBOURS + 1), True, 1)
    own_share = pd.Series((is_neighbour & is_same & is_other).sum(axis=1) / _NEIGHBOURS).groupby(names).mean()
    by_chance = (sizes - 1) / len(names)
    togetherness = (own_share[sizes.index] - by_chance) / (1 - by_chance)

    usual_likeness, usual_togetherness = likeness[sizes > 1].median(), togetherness[sizes > 1].median()
    if usual_togetherness < _CLEARLY_TOGETHER:
        return []
    is_unalike = likeness + _ERROR / sizes < _OF_THE_USUAL_LIKENESS * usual_likeness
    is_scattered = togetherness + 1 / sizes < _OF_THE_USUAL_TOGETHERNESS * usual_togetherness
    return sorted(sizes.index[is_unalike & is_scattered & (sizes >= _FEWEST_ITEMS)])


def _counted_once(texts: list[str], labels: pd.Series) -> pd.DataFrame:
    """Leaves out numbered parts, which would make any label's items look alike, where enough texts remain."""
    rows = []
    for label, group in pd.Series(texts).groupby(labels.to_numpy()):
        distinct = without_numbered_parts(group.tolist())
        rows += [(text, label) for text in (distinct if len(distinct) >= _FEWEST_ITEMS else group)]
    return pd.DataFrame(rows, columns=["text", "label"])
