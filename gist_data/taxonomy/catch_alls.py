"""Finds a label that a team gives to items of any subject, whatever it is called."""

import numpy as np
import pandas as pd

from gist_data.display.progress import warn
from gist_data.engine.warehouse import Warehouse
from gist_data.text.embeddings import Embedder

_SAMPLED_ITEMS, _FEWEST_ITEMS = 600, 8
_FEWEST_LABELS = 4
# How alike a label's texts are, as their mean cosine once the catalogue's mean is taken away. Chance gives 0.
_CLEARLY_ALIKE, _SHARE_OF_THE_USUAL = 0.08, 0.1
_ERROR = 0.17  # divided by a label's items, about two standard errors


def without_catch_alls(items: pd.DataFrame, warehouse: Warehouse, embedder: Embedder) -> pd.DataFrame:
    """Blanks the catch-all labels. It goes by a sample of the catalogue, so that no user has a say in it."""
    sample = warehouse.frame(
        "select item_text, min(source_category) as label from items where item_text is not null and "
        f"source_category is not null group by item_text order by md5(item_text) limit {_SAMPLED_ITEMS}"
    )
    found = catch_alls(sample["item_text"].tolist(), sample["label"], embedder)
    if not found:
        return items
    warn(f"The items under these labels have nothing in common, so they are read as blanks: {', '.join(found)}.")
    return items.assign(source_category=items["source_category"].mask(items["source_category"].isin(found)))


def catch_alls(texts: list[str], labels: pd.Series, embedder: Embedder) -> list[str]:
    """Finds the labels whose texts are no more alike than any others, where the other labels' clearly are."""
    counts = labels.value_counts()
    if len(counts) < _FEWEST_LABELS or counts.iloc[0] < _FEWEST_ITEMS:
        return []
    vectors = embedder.embed(texts)
    vectors -= vectors.mean(axis=0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)

    def likeness(label: str) -> float:
        total, count = vectors[(labels == label).to_numpy()].sum(axis=0), counts[label]
        return float(total @ total - count) / (count * (count - 1))

    alike = pd.Series({label: likeness(label) for label in counts.index[counts > 1]})
    usual = alike.median()
    if usual < _CLEARLY_ALIKE:
        return []
    at_most = alike + _ERROR / counts[alike.index]
    unalike = at_most.index[at_most < _SHARE_OF_THE_USUAL * usual]
    # A label that holds most items makes the mean, so its texts cannot stand out from it.
    return sorted(label for label in unalike if _FEWEST_ITEMS <= counts[label] < len(texts) / 2)
