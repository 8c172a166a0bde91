"""A taxonomy, the classifier that places items in it, and the labels that items end up with."""

import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.evidence import UNASSIGNED
from gist_data.storage.files import content_seed, digest
from gist_data.text.embeddings import Embedder, unit
from gist_data.text.repeats import without_numbered_parts, without_repeats

UNASSIGNED_NAME = "Unassigned"
FIT_TEXTS = 6_000
_SEARCHED_TEXTS = 100_000
_FEWEST_UNREPEATED = 32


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

    def only(self, ids: Collection[int]) -> "Taxonomy":
        categories = [category for category in self.categories if category.id in ids]
        return Taxonomy(categories, [centre for centre in self.centres if centre.category_id in ids])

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


def unrepeated_sample(texts: Iterable[str]) -> list[str]:
    """A sample in which near-duplicates count once, or each would be its own copies' only neighbours.

    A catalogue of just a few series keeps its repeats, since each series is then a subject.
    """
    return list(_unrepeated_sample(tuple(fit_sample(texts, _SEARCHED_TEXTS))))


@functools.lru_cache(maxsize=1)  # several steps of a build ask for the same one
def _unrepeated_sample(texts: tuple[str, ...]) -> list[str]:
    unrepeated = without_repeats(fit_sample(without_numbered_parts(texts)))
    return unrepeated if len(unrepeated) >= _FEWEST_UNREPEATED else fit_sample(texts)


def stored_precision(vector: NDArray) -> NDArray:
    """Centres are float16 from the start, so an exported taxonomy assigns exactly as its original did."""
    return vector.astype(np.float16)
