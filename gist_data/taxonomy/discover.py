"""Makes a named taxonomy of two levels from item embeddings alone."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gist_data.config import TaxonomySettings
from gist_data.taxonomy.clusters import find_fragments, find_subjects, ward_clusters
from gist_data.taxonomy.model import Category, Centre, Taxonomy, stored_precision, unrepeated_sample
from gist_data.taxonomy.names import Naming, head_of, name_groups, parent_name
from gist_data.text.embeddings import Embedder, unit

_KNOWN_AREA_SHARE = 0.3  # broad areas serve as parents only if this share of the categories has one
_PARENTS_PER_ROOT = 1.4  # otherwise there are this many times the square root of the number of categories


def discover(texts: Sequence[str], embedder: Embedder, settings: TaxonomySettings) -> Taxonomy:
    texts = unrepeated_sample(texts)
    vectors = embedder.embed(texts)
    fragments = find_fragments(vectors, categories=settings.categories)
    subjects = find_subjects(fragments, categories=settings.categories)
    centres = unit(np.array([vectors[items].mean(axis=0) for items in subjects]))
    groups = [[texts[item] for item in items] for items in subjects]
    names = name_groups(groups, centres, embedder, stop_words=settings.stop_words)

    parents = _parents(names, centres, sizes=[len(items) for items in subjects])
    ordered = sorted(range(len(centres)), key=lambda index: (parents[index], names[index].name))
    taxonomy = Taxonomy(categories=[], centres=[])
    for number, index in enumerate(ordered, start=1):
        taxonomy.categories.append(Category(number, names[index].name, parents[index], names[index].keywords))
        taxonomy.centres.append(Centre(number, stored_precision(centres[index]), settings.min_fit))
    return taxonomy


def _parents(names: list[Naming], centres: NDArray, sizes: list[int]) -> list[str]:
    """Returns each category's parent.

    That is a broad area, such as Sports, where the categories spread over several. In a niche catalogue, it is a
    coarser cluster of the categories.
    """
    areas = Counter(naming.area for naming in names if naming.area)
    if areas.total() >= _KNOWN_AREA_SHARE * len(names) and max(areas.values()) <= areas.total() / 2:
        return [naming.area or "" for naming in names]
    groups = ward_clusters(centres, math.ceil(_PARENTS_PER_ROOT * math.sqrt(len(centres))))
    by_size = sorted(range(len(names)), key=lambda index: -sizes[index])
    return [
        parent_name([head_of(names[index].name) for index in by_size if groups[index] == group]) for group in groups
    ]
