"""Makes a named taxonomy of two levels from item embeddings alone."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gist_data.config import TaxonomySettings
from gist_data.taxonomy.clusters import find_fragments, find_subjects, ward_clusters
from gist_data.taxonomy.model import Category, Centre, Taxonomy, fit_sample, stored_precision
from gist_data.taxonomy.names import Naming, name_groups, parent_name
from gist_data.text.embeddings import Embedder, unit

_KNOWN_AREA_SHARE = 0.3


def discover(texts: Sequence[str], embedder: Embedder, settings: TaxonomySettings) -> Taxonomy:
    texts = fit_sample(texts)
    vectors = embedder.embed(texts)
    subjects = find_subjects(find_fragments(vectors, categories=settings.categories), categories=settings.categories)
    centres = unit(np.array([vectors[items].mean(axis=0) for items in subjects]))
    groups = [[texts[item] for item in items] for items in subjects]
    names = name_groups(groups, centres, embedder, stop_words=settings.stop_words)

    parents = _parents(names, centres, list(map(len, subjects)))
    ordered = sorted(range(len(centres)), key=lambda index: (parents[index], names[index].name))
    return Taxonomy(
        [
            Category(number, names[index].name, parents[index], names[index].keywords)
            for number, index in enumerate(ordered, start=1)
        ],
        [
            Centre(number, stored_precision(centres[index]), settings.min_fit)
            for number, index in enumerate(ordered, start=1)
        ],
    )


def _parents(names: list[Naming], centres: NDArray, sizes: list[int]) -> list[str]:
    """Broad areas, such as Sports, where the categories spread over several. A niche catalogue gets a coarser cut."""
    areas = Counter(naming.area for naming in names if naming.area)
    if areas.total() >= _KNOWN_AREA_SHARE * len(names) and max(areas.values()) <= areas.total() / 2:
        return [naming.area or "" for naming in names]
    groups = ward_clusters(centres, math.ceil(1.4 * math.sqrt(len(centres))))
    by_size = sorted(range(len(names)), key=lambda index: -sizes[index])
    return [parent_name([names[index] for index in by_size if groups[index] == group]) for group in groups]
