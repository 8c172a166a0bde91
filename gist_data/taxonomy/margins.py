"""Labels from embeddings alone: an item is sure when it fits its own category much better than any other."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.evidence import UNASSIGNED
from gist_data.taxonomy.model import Labels, Taxonomy, fit_sample
from gist_data.text.embeddings import Embedder, unit

_SURE_SHARE = 0.5
_NEVER_SURE_BELOW = 0.1
_ALWAYS_SURE_FROM = 0.3
_SURE_SHARE_OF_ANY_CATEGORY = 0.1
_SAMPLED_TEXTS = 50_000


def label_by_margin(taxonomy: Taxonomy, items: pd.DataFrame, embedder: Embedder) -> Labels:
    """Labels every item. Only common items decide what margin is enough, and a crowded category keeps its best few."""
    is_common = items["is_common"].to_numpy()
    sample = embedder.embed(fit_sample(items.loc[is_common, "item_text"], _SAMPLED_TEXTS))
    category_ids, margins = _margins(taxonomy, sample, items["item_text"].tolist(), embedder)
    counted = is_common & (category_ids != UNASSIGNED)
    if not counted.any():
        return Labels(taxonomy, category_ids, np.zeros(len(items), dtype=bool))
    overall = min(np.quantile(margins[counted], 1 - _SURE_SHARE), _ALWAYS_SURE_FROM)
    by_category = pd.Series(margins[counted]).groupby(category_ids[counted]).quantile(1 - _SURE_SHARE_OF_ANY_CATEGORY)
    needed = by_category.reindex(category_ids).fillna(overall).clip(upper=overall).clip(lower=_NEVER_SURE_BELOW)
    return Labels(taxonomy, category_ids, (category_ids != UNASSIGNED) & (margins >= needed.to_numpy()))


def _margins(taxonomy: Taxonomy, sample: NDArray, texts: list[str], embedder: Embedder) -> tuple[NDArray, NDArray]:
    """Returns each text's category and margin.

    The margin is the cosine to the text's centre less that to the nearest other category's, on centred vectors.
    """
    mean = sample.mean(axis=0)
    centre_ids = np.array([centre.category_id for centre in taxonomy.centres])

    def directions_from(vectors: NDArray) -> NDArray:
        nearest, assigned = taxonomy.nearest_centres(vectors)
        sums = unit(np.array([centre.vector for centre in taxonomy.centres]) - mean)
        np.add.at(sums, nearest[assigned != UNASSIGNED], unit(vectors - mean)[assigned != UNASSIGNED])
        return unit(sums)

    def measured(vectors: NDArray, directions: NDArray) -> tuple[NDArray, NDArray]:
        nearest, assigned = taxonomy.nearest_centres(vectors)
        fits = unit(vectors - mean) @ directions.T
        rivals = np.where(centre_ids == centre_ids[nearest, None], 0, fits).max(axis=1)
        return assigned, fits[np.arange(len(vectors)), nearest] - rivals

    # Measure twice, the second time from the surer items alone, since the others blur their category's direction.
    _, first_margins = measured(sample, directions_from(sample))
    directions = directions_from(sample[first_margins >= np.quantile(first_margins, 1 - _SURE_SHARE)])
    category_ids, margins = zip(*(measured(block, directions) for block in embedder.blocks(texts)), strict=True)
    return np.concatenate(category_ids), np.concatenate(margins)
