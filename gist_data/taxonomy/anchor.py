"""Gives centres to categories that have only a name."""

from collections.abc import Sequence

import numpy as np

from gist_data.evidence import UNASSIGNED
from gist_data.taxonomy.model import Centre, Taxonomy, stored_precision, unrepeated_sample
from gist_data.text.embeddings import Embedder, unit

_REFINEMENTS = 3
_NAME_WEIGHT_IN_ITEMS = 5  # a category's name holds its centre in place as much as so many items would
_PULL_STRENGTH = 2


def anchor_by_names(taxonomy: Taxonomy, texts: Sequence[str], embedder: Embedder, *, min_fit: float) -> Taxonomy:
    """A centre starts at the name's embedding and moves towards the items that it attracts, tied to the name."""
    ids_with_centres = {centre.category_id for centre in taxonomy.centres}
    unplaced = [category for category in taxonomy.categories if category.id not in ids_with_centres]
    if not unplaced:
        return taxonomy
    names = embedder.embed([" ".join(filter(None, (category.name, category.keywords))) for category in unplaced])
    contexts = embedder.embed([f"{category.parent} {category.name}".strip() for category in unplaced])
    anchors = unit(names + contexts)
    vectors = embedder.embed(unrepeated_sample(texts))

    def with_centres(points: np.ndarray) -> Taxonomy:
        centres = [
            Centre(category.id, stored_precision(point), min_fit)
            for category, point in zip(unplaced, points, strict=True)
        ]
        return Taxonomy(taxonomy.categories, taxonomy.centres + centres)

    refined = with_centres(anchors)
    fits_a_name = refined.assign([vectors]) != UNASSIGNED  # items that fit nowhere must not drag a centre to them
    vectors = vectors[fits_a_name]
    background = vectors.mean(axis=0) if len(vectors) and not ids_with_centres else 0
    for _ in range(_REFINEMENTS):
        assigned = refined.assign([vectors])
        offsets_by_category = [vectors[assigned == category.id] - background for category in unplaced]
        pulls = [offsets.sum(axis=0) / (len(offsets) + _NAME_WEIGHT_IN_ITEMS) for offsets in offsets_by_category]
        refined = with_centres(unit(anchors + _PULL_STRENGTH * np.array(pulls)))
    return refined
