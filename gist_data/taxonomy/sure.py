"""Labels from embeddings alone: an item is sure when its neighbours share its category, and no other fits as well.

The neighbours decide, and not the distance to the centre, and the very nearest items are set aside. So histories hold
more items from a category's edge, which a reader places with ease and a script that clusters embeddings does not.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.engine.cores import side_by_side
from gist_data.evidence import UNASSIGNED
from gist_data.taxonomy.clusters import neighbour_count
from gist_data.taxonomy.model import Labels, Taxonomy, unrepeated_sample
from gist_data.text.embeddings import Embedder, unit

_SURE_SHARE = 0.47
_SURE_SHARE_OF_ANY_CATEGORY = 0.1
_BEST_FEW, _SURE_SHARE_OF_A_SMALL_CATEGORY = 5, 0.6
_LEAST_MARGIN = 0.05
_ALWAYS_SURE_MARGIN = 0.4
_ALWAYS_SURE_AGREEMENT = 0.9
_SET_ASIDE_SHARE = 0.2
_FEWEST_TO_SET_ANY_ASIDE = 15
_VECTORS_PER_BLOCK = 1_000


def label_by_embeddings(taxonomy: Taxonomy, items: pd.DataFrame, embedder: Embedder) -> Labels:
    """Labels every item. Only common items decide what is enough, and a crowded category keeps its best few."""
    is_common = items["is_common"].to_numpy()
    sample = embedder.embed(unrepeated_sample(items.loc[is_common, "item_text"]))
    margins_of, agreement_of = _margins(taxonomy, sample), _agreement(sample, taxonomy.assign([sample]))
    measured = []
    for block in embedder.blocks(items["item_text"].tolist()):
        part = margins_of(block)
        is_open = ((part["category_id"] != UNASSIGNED) & (part["margin"] >= _LEAST_MARGIN)).to_numpy()
        agreement = np.zeros(len(block))
        agreement[is_open] = agreement_of(block[is_open], part["category_id"].to_numpy()[is_open])
        agreement[part["margin"] >= _ALWAYS_SURE_MARGIN] = 1
        measured.append(part.assign(is_open=is_open, agreement=agreement))
    placed = pd.concat(measured, ignore_index=True).assign(is_common=is_common)
    is_sure = placed["is_open"] & (placed["agreement"] >= _agreement_needed(placed))
    is_sure &= ~(placed["fit"] > _highest_fit(placed, is_sure))
    return Labels(taxonomy, placed["category_id"].to_numpy(), is_sure.to_numpy())


def _agreement_needed(placed: pd.DataFrame) -> pd.Series:
    counted = placed[placed["is_common"] & (placed["category_id"] != UNASSIGNED)]
    overall = min(_ALWAYS_SURE_AGREEMENT, counted["agreement"].quantile(1 - _SURE_SHARE))
    by_category = counted.groupby("category_id")["agreement"].agg(_agreement_of_the_best_few)
    return placed["category_id"].map(by_category).fillna(overall).clip(upper=overall)


def _agreement_of_the_best_few(agreement: pd.Series) -> float:
    """A small category cannot fill its items' neighbourhoods, and would be left with too few items to be released."""
    share = np.clip(_BEST_FEW / len(agreement), _SURE_SHARE_OF_ANY_CATEGORY, _SURE_SHARE_OF_A_SMALL_CATEGORY)
    return agreement.quantile(1 - share)


def _highest_fit(placed: pd.DataFrame, is_sure: pd.Series) -> pd.Series:
    """Returns the fit above which an item is set aside. It is missing for a category with no items to spare."""
    fits = placed[is_sure & placed["is_common"]].groupby("category_id")["fit"]
    return placed["category_id"].map(fits.quantile(1 - _SET_ASIDE_SHARE).where(fits.size() >= _FEWEST_TO_SET_ANY_ASIDE))


def _margins(taxonomy: Taxonomy, sample: NDArray) -> Callable[[NDArray], pd.DataFrame]:
    """Returns a function that gives each vector's `category_id`, `fit` and `margin`.

    The fit is the cosine to its centre, on centred vectors. The margin is that less the nearest other category's.
    """
    mean = sample.mean(axis=0)
    centre_ids = np.array([centre.category_id for centre in taxonomy.centres])

    def directions_from(vectors: NDArray) -> NDArray:
        nearest, assigned = taxonomy.nearest_centres(vectors)
        sums = unit(np.array([centre.vector for centre in taxonomy.centres]) - mean)
        np.add.at(sums, nearest[assigned != UNASSIGNED], unit(vectors - mean)[assigned != UNASSIGNED])
        return unit(sums)

    def measured(vectors: NDArray, directions: NDArray) -> pd.DataFrame:
        nearest, assigned = taxonomy.nearest_centres(vectors)
        fits = unit(vectors - mean) @ directions.T
        rivals = np.where(centre_ids == centre_ids[nearest, None], 0, fits).max(axis=1)
        own = fits[np.arange(len(vectors)), nearest].round(4)  # so that copies of a text fit alike, to the last bit
        return pd.DataFrame({"category_id": assigned, "fit": own, "margin": own - rivals})

    # Measure twice, the second time from the surer items alone, since the others blur their category's direction.
    first_margins = measured(sample, directions_from(sample))["margin"].to_numpy()
    directions = directions_from(sample[first_margins >= np.quantile(first_margins, 1 - _SURE_SHARE)])
    return lambda vectors: measured(vectors, directions)


def _agreement(sample: NDArray, sample_ids: NDArray) -> Callable[[NDArray, NDArray], NDArray]:
    """Returns a function that gives the share of each vector's neighbours in the sample that have its category.

    A neighbour counts only as far as its own neighbours agree with it.
    """
    mean = sample.mean(axis=0)
    voters, count = unit(sample - mean), neighbour_count(len(sample))

    def votes(vectors: NDArray, category_ids: NDArray, trust: NDArray) -> NDArray:
        def of_block(start: int) -> NDArray:
            rows = slice(start, start + _VECTORS_PER_BLOCK)
            fits = unit(vectors[rows] - mean) @ voters.T
            np.put_along_axis(fits, fits.argmax(axis=1, keepdims=True), 0, axis=1)  # the text itself, or its repeat
            nearest = np.sort(np.argpartition(-fits, count - 1, axis=1)[:, :count])
            weights = np.maximum(np.take_along_axis(fits, nearest, axis=1), 0) ** 2
            agrees = (sample_ids[nearest] == category_ids[rows, None]) * trust[nearest]
            return (weights * agrees).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)

        shares = side_by_side(of_block, range(0, len(vectors), _VECTORS_PER_BLOCK))
        return np.concatenate([np.empty(0), *shares]).round(4)

    trust = votes(sample, sample_ids, np.ones(len(sample)))
    return lambda vectors, category_ids: votes(vectors, category_ids, trust)
