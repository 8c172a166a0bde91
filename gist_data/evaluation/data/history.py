"""What a profiler may see: histories and the items in them, with no labels."""

import datetime
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.evidence import SIGNALS, is_positive
from gist_data.llm.text import quoted
from gist_data.text.embeddings import Embedder, unit
from gist_data.text.phrases import Vocabulary

_REFERENCE_ITEMS = 5_000
_ITEMS_TO_TRUST_THE_MEAN = 100


class Event(NamedTuple):
    item_id: str
    text: str
    signal: str
    time: datetime.datetime | None


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Items by position."""

    ids: list[str]
    texts: list[str]
    embedder: Embedder

    @cached_property
    def positions(self) -> dict[str, int]:
        return {item_id: position for position, item_id in enumerate(self.ids)}

    @cached_property
    def reference(self) -> NDArray:
        """Returns a bounded, fixed sample that stands for all items."""
        return np.sort(np.random.default_rng(0).permutation(len(self.ids))[:_REFERENCE_ITEMS])

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary([self.texts[item] for item in self.reference])

    @cached_property
    def directions(self) -> NDArray:
        """Returns the embeddings less what all items share, so that similarity is about topic and not about style."""
        return np.concatenate([self.direction_of(block) for block in self.embedder.blocks(self.texts)])

    def direction_of(self, vectors: NDArray) -> NDArray:
        return unit(vectors - self._mean)

    @cached_property
    def prompt_parts(self) -> list[tuple[str, str]]:
        """Returns each item's id and text as a prompt shows them."""
        return [
            (item_id if item_id.isalnum() else quoted(item_id), quoted(text))
            for item_id, text in zip(self.ids, self.texts, strict=True)
        ]

    @cached_property
    def _mean(self) -> NDArray:
        self.embedder.prepare(self.texts)
        vectors = self.embedder.embed([self.texts[item] for item in self.reference])
        return vectors.sum(axis=0) / (len(vectors) + _ITEMS_TO_TRUST_THE_MEAN)


@dataclass(frozen=True, eq=False)
class History:
    """Events in order of time. `items` are positions in the catalogue, and `times` are NaT where unknown."""

    id: str
    catalogue: Catalogue
    items: NDArray
    signals: NDArray
    times: NDArray

    def __len__(self) -> int:
        return len(self.items)

    def part(self, rows: NDArray | slice) -> "History":
        return History(self.id, self.catalogue, self.items[rows], self.signals[rows], self.times[rows])

    @property
    def liked(self) -> NDArray:
        """Returns the distinct items with a positive signal."""
        return np.unique(self.items[is_positive(self.signals)])

    @property
    def seconds(self) -> NDArray:
        """Returns the times in Unix seconds, and 0 where they are unknown."""
        seconds = self.times.astype("datetime64[s]")
        return np.where(np.isnat(seconds), 0, seconds.astype(np.int64))

    def signal_flags(self) -> tuple[NDArray, NDArray]:
        """Returns the distinct items, and for each a row that marks its signals."""
        items, rows = np.unique(self.items, return_inverse=True)
        flags = np.zeros((len(items), len(SIGNALS)), dtype=np.int64)
        flags[rows, self.signals] = 1
        return items, flags

    def events(self) -> list[Event]:
        times = [time and time.replace(tzinfo=datetime.UTC) for time in self.times.astype("datetime64[us]").tolist()]
        return [
            Event(self.catalogue.ids[item], self.catalogue.texts[item], SIGNALS[signal], time)
            for item, signal, time in zip(self.items, self.signals, times, strict=True)
        ]


def split_histories(
    owners: pd.Series, items: NDArray, signals: NDArray, times: NDArray, catalogue: Catalogue
) -> dict[str, History]:
    """Rows keep their order within each owner."""
    return {
        str(owner): History(str(owner), catalogue, items[rows], signals[rows], times[rows])
        for owner, rows in owners.groupby(owners, observed=True).indices.items()
    }
