"""The offline judge."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import Catalogue
from gist_data.evaluation.judges.base import Reading
from gist_data.evidence import UNASSIGNED
from gist_data.llm.chat import Chat
from gist_data.text.embeddings import unit

RELEVANCE_THRESHOLD = 0.2  # the lowest that keeps under 5% of off-subject items in benchmarks/judge.py
NAME_FLOOR = 0.4  # names of absent subjects fall under it in benchmarks/scoring.py
_CATEGORY_NAME_WEIGHT = 0.5
_FEEDBACK_ITEMS = 20
_FEEDBACK_WEIGHT = 2
_NAMES_A_BLOCK = 512
_MAPPING_THRESHOLD = 0.25


class EmbeddingJudge:
    """Reads a name as its embedding plus the mean of the items nearest to it.

    That takes a good name and a list of the items' frequent words to much the same place, so the list gains little.
    """

    concurrency = 1
    chat: Chat | None = None

    def __init__(self, catalogue: Catalogue, *, feedback_weight: float = _FEEDBACK_WEIGHT) -> None:
        self.label = f"embedding ({catalogue.embedder.name}@{catalogue.embedder.revision[:7]})"
        self._catalogue = catalogue
        self._feedback_weight = feedback_weight
        self._queries: dict[str, NDArray] = {}
        self._points: dict[Benchmark, NDArray] = {}

    def prepare(self, names: Sequence[str]) -> None:
        new = sorted(set(names) - self._queries.keys())
        if not new:
            return
        catalogue = self._catalogue
        reference = catalogue.directions[catalogue.reference]
        count = int(np.clip(len(reference) // 20, 1, _FEEDBACK_ITEMS))
        directions = catalogue.direction_of(catalogue.embedder.embed(new))
        for start in range(0, len(new), _NAMES_A_BLOCK):
            block = directions[start : start + _NAMES_A_BLOCK]
            fits = block @ reference.T
            nearest = np.argpartition(-fits, count - 1, axis=1)[:, :count]
            is_near = np.take_along_axis(fits, nearest, axis=1) >= RELEVANCE_THRESHOLD
            feedback = (reference[nearest] * is_near[..., None]).mean(axis=1)
            self._queries.update(zip(new[start:], unit(block + self._feedback_weight * feedback), strict=False))

    def fits(self, name: str, items: NDArray) -> NDArray:
        if name not in self._queries:
            self.prepare([name])
        return self._catalogue.directions[items] @ self._queries[name]

    def relevant(self, name: str, items: NDArray) -> NDArray:
        return self.fits(name, items) >= RELEVANCE_THRESHOLD

    def pick(self, name: str, items: NDArray, count: int) -> NDArray:
        fits = self.fits(name, items)
        best = np.argsort(-fits, kind="stable")[:count]
        return items[best[fits[best] >= RELEVANCE_THRESHOLD]]

    def categorise(self, names: Sequence[str], categories: Mapping[int, str]) -> list[int]:
        embedder, ids = self._catalogue.embedder, list(categories)
        fits = embedder.embed(names) @ embedder.embed(list(categories.values())).T
        return [ids[row.argmax()] if row.max() >= _MAPPING_THRESHOLD else UNASSIGNED for row in fits]

    def read_names(self, names: Sequence[str], benchmark: Benchmark) -> list[Reading]:
        """Compares each name with every category's name and centre.

        The centre averages away the noise of single items.
        """
        catalogue, ids = self._catalogue, np.array([*benchmark.members, UNASSIGNED, UNASSIGNED])
        category_names = [benchmark.category_names[category] for category in benchmark.members]
        if benchmark not in self._points:
            centres = unit(np.array([catalogue.directions[items].mean(axis=0) for items in benchmark.members.values()]))
            named = catalogue.direction_of(catalogue.embedder.embed(category_names))
            self._points[benchmark] = unit(centres + _CATEGORY_NAME_WEIGHT * named)
        points = self._points[benchmark]
        index_of = {name.casefold(): index for index, name in enumerate(category_names)}

        readings = []
        for name, direction in zip(names, catalogue.direction_of(catalogue.embedder.embed(names)), strict=True):
            fits = np.append(points @ direction, [-2, -3]).round(5)  # so that there is always a second and a third
            if name.casefold() in index_of:
                fits[index_of[name.casefold()]] = 2
            first, second, third = np.argsort(-fits, kind="stable")[:3]
            is_close = bool(fits[first] >= NAME_FLOOR and fits[first] > fits[second])
            best = ids[first] if fits[first] > fits[second] else UNASSIGNED
            runner_up = ids[second] if fits[first] > fits[second] > fits[third] else UNASSIGNED
            readings.append(Reading(int(best), int(runner_up), is_close))
        return readings
