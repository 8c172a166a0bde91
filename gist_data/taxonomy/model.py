"""A taxonomy, the classifier that places items in it, and the labels that items end up with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.evidence import UNASSIGNED
from gist_data.storage.files import content_seed, digest
from gist_data.text.embeddings import Embedder, unit

UNASSIGNED_NAME = "Unassigned"
FIT_TEXTS = 6_000


@dataclass(frozen=True)
class Category:
    id: int
    name: str
    parent: str = ""
    keywords: str = ""


@dataclass(frozen=True)
class Centre:
    """A point of a category. Items that are nearest to it belong there, if their cosine to it reaches `floor`."""

    category_id: int
    vector: NDArray
    floor: float


@dataclass(frozen=True)
class Taxonomy:
    categories: list[Category]
    centres: list[Centre]

    @property
    def ids(self) -> set[int]:
        return {category.id for category in self.categories}

    @property
    def identity(self) -> str:
        """A digest of what the ids mean. A category with centres is defined by them, whatever its name."""
        placed = {centre.category_id for centre in self.centres}
        return digest(
            sorted((centre.category_id, centre.vector.tolist()) for centre in self.centres),
            sorted((category.id, category.name) for category in self.categories if category.id not in placed),
        )[:16]

    def nearest_centres(self, vectors: NDArray) -> tuple[NDArray, NDArray]:
        """Returns the index of each vector's nearest centre, and its category id or UNASSIGNED."""
        fits = vectors.astype(np.float32) @ np.array([centre.vector for centre in self.centres], dtype=np.float32).T
        floors = np.array([centre.floor for centre in self.centres])
        ids = np.array([centre.category_id for centre in self.centres])
        nearest = fits.argmax(axis=1)
        return nearest, np.where(fits.max(axis=1) >= floors[nearest], ids[nearest], UNASSIGNED)

    def assign(self, blocks: Iterable[NDArray]) -> NDArray:
        """Returns each vector's category id, or UNASSIGNED."""
        return np.concatenate([np.empty(0, dtype=np.int64), *(self.nearest_centres(block)[1] for block in blocks)])


@dataclass(frozen=True)
class Labels:
    """A category id for each item. Histories draw only the sure ones; the rest count towards users' profiles."""

    taxonomy: Taxonomy
    category_ids: NDArray
    is_sure: NDArray


def centres_of(texts: Sequence[str], category_ids: NDArray, embedder: Embedder, *, floor: float) -> list[Centre]:
    """Fits a nearest-centroid classifier to labelled texts. Logistic regression was no more accurate."""
    centres = []
    for category_id in np.unique(category_ids).tolist():
        sample = fit_sample([texts[index] for index in np.flatnonzero(category_ids == category_id).tolist()])
        centroid = unit(embedder.embed(sample).mean(axis=0))
        centres.append(Centre(category_id, stored_precision(centroid), floor))
    return centres


def fit_sample(texts: Iterable[str], size: int = FIT_TEXTS) -> list[str]:
    """Returns up to `size` distinct texts. The sample is the same whatever order they came in."""
    distinct = sorted(set(texts))
    if len(distinct) <= size:
        return distinct
    chosen = np.random.default_rng(content_seed(size)).choice(len(distinct), size, replace=False)
    return [distinct[index] for index in np.sort(chosen)]


def stored_precision(vector: NDArray) -> NDArray:
    """Centres are float16 from the start, so an exported taxonomy assigns exactly as its original did."""
    return vector.astype(np.float16)
