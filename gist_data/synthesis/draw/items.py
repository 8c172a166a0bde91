"""An item for each event: afresh by weight within its category, or near the item that it follows on from."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.synthesis.draw.following import NONE, draw_origins
from gist_data.synthesis.draw.pools import Pool
from gist_data.synthesis.draw.style import Style
from gist_data.synthesis.neighbours import Links, Neighbours
from gist_data.synthesis.sequences import Sequences

_TRIES = 4
_CELLS_PER_BLOCK = 40_000_000  # histories times items, which bounds the memory for what each history holds


@dataclass(frozen=True)
class _Followers:
    """The neighbours that may follow an item, by period, the item's row in `Neighbours`, and rank."""

    slots: NDArray
    shelves: NDArray
    chances: NDArray  # by leaning first


@dataclass(frozen=True)
class _Weights:
    bounds: NDArray  # the running sum of the slots' weights, for one leaning and then the other
    within: _Followers
    across: _Followers


class ItemSampler:
    """Numbers the items of all periods' pools in one row of slots. A shelf is the slots of one period and category."""

    def __init__(
        self, pools: list[Pool], category_ids: NDArray, neighbours: Neighbours, repeat_shares: NDArray
    ) -> None:
        self._neighbours, self._repeat_shares, self._categories = neighbours, repeat_shares, len(category_ids)
        self._pools = pools
        period = np.repeat(np.arange(len(pools)), [len(pool.item_keys) for pool in pools])
        category = np.searchsorted(category_ids, np.concatenate([pool.category_ids for pool in pools]))
        self._item_keys = np.concatenate([pool.item_keys for pool in pools])
        self._rows = neighbours.rows_of(self._item_keys)
        # A last slot, of no weight and on no shelf, stands for a neighbour that a period's pool lacks.
        self._weights = np.concatenate([*(pool.weights for pool in pools), [0]])
        self._shelf = np.append(period * self._categories + category, len(pools) * self._categories).astype(np.int32)
        self._slot_of_row = np.full((len(pools), len(neighbours.item_keys) + 1), len(period), dtype=np.int32)
        self._slot_of_row[period, self._rows] = np.arange(len(period))
        self._slot_of_row[:, -1] = len(period)
        self._shelf_starts = np.searchsorted(self._shelf, np.arange(self._shelf[-1] + 1))
        totals = np.bincount(self._shelf, self._weights)
        self._concentration = np.bincount(self._shelf, self._weights**2) / np.maximum(totals**2, 1e-300)
        self._latest: tuple[Style, _Weights] | None = None

    def draw(self, events: Sequences, style: Style, rng: np.random.Generator) -> NDArray:
        """Returns an item key for each event."""
        weights = self._weights_of(style)
        step = max(_CELLS_PER_BLOCK // len(self._weights), 1)
        cuts = np.searchsorted(events.owner, np.arange(step, events.owners, step))
        blocks = np.split(np.arange(len(events.owner)), cuts)
        return self._item_keys[np.concatenate([self._slots(events.only(rows), weights, style, rng) for rows in blocks])]

    def pools_as_drawn(self, style: Style) -> list[Pool]:
        """Returns the pools, with weights in proportion to how often many histories would hold each item."""
        weights = np.split(
            self._weights_by_leaning(style).mean(axis=0), np.cumsum([len(pool.weights) for pool in self._pools])
        )
        return [replace(pool, weights=drawn) for pool, drawn in zip(self._pools, weights, strict=False)]

    def _weights_of(self, style: Style) -> _Weights:
        """Keeps the latest, since all the batches of a draw have one style."""
        if (latest := self._latest) and latest[0] == style:
            return latest[1]
        by_leaning = self._weights_by_leaning(style)
        weights = _Weights(
            bounds=np.concatenate([[0], np.cumsum(by_leaning)]),
            within=self._followers(self._neighbours.within, by_leaning, style.taste),
            across=self._followers(self._neighbours.across, by_leaning, style.taste_across_categories),
        )
        self._latest = style, weights
        return weights

    def _weights_by_leaning(self, style: Style) -> NDArray:
        """Returns the slots' weights in histories that lean to rare items, and in those that lean to popular ones."""
        leanings = style.taste_for_popularity * np.array([[-1], [1]])
        weights = np.where(self._weights > 0, np.maximum(self._weights, 1e-9) ** (1 + style.popularity + leanings), 0)
        return np.array([row / (np.bincount(self._shelf, row)[self._shelf] + 1e-300) for row in weights])

    def _followers(self, links: Links, by_leaning: NDArray, rate: float) -> _Followers:
        slots, ranks = self._slot_of_row[:, links.rows], np.arange(1, links.rows.shape[1] + 1)
        # Above a rate of 1 every event follows on already, so only nearer neighbours can bring them closer.
        strengths = links.strengths / (ranks ** max(rate - 1, 0)).astype(np.float32)
        return _Followers(slots, self._shelf[slots], by_leaning.astype(np.float32)[:, slots] * strengths)

    def _slots(self, events: Sequences, weights: _Weights, style: Style, rng: np.random.Generator) -> NDArray:
        """Draws in generations, since an event needs the item of the one that it follows."""
        shelf = events.period.astype(np.int32) * self._categories + events.category
        origins = draw_origins(events, style, self._repeat_shares, self._concentration[shelf], rng)
        first_cell = (events.owner - events.owner[0]).astype(np.int32) * len(self._weights)
        is_held = np.zeros(first_cell[-1] + len(self._weights), dtype=bool)  # by history and slot
        leaning = rng.integers(2, size=events.owners)[events.owner]
        slots = np.full(len(shelf), NONE)

        def follow_on(rows: NDArray, followers: _Followers) -> None:
            """Moves these events to a free neighbour of their leader's item, if their shelf has one."""
            leader = events.period[rows], self._rows[slots[origins.follows[rows]]]
            near = followers.slots[leader]
            is_free = followers.shelves[leader] == shelf[rows, None]
            is_free &= ~is_held.take(first_cell[rows, None] + near)
            slots[rows] = _one_of(near, followers.chances[leaning[rows], *leader] * is_free, slots[rows], rng)

        def place(rows: NDArray) -> NDArray:
            """Returns the events whose item their history holds already."""
            slots[rows] = self._by_weight(weights.bounds, leaning[rows], shelf[rows], rng)
            followers = rows[origins.follows[rows] != NONE]
            is_within = events.category[origins.follows[followers]] == events.category[followers]
            follow_on(followers[is_within], weights.within)
            follow_on(followers[~is_within], weights.across)
            cells = first_cell[rows] + slots[rows]
            is_taken = is_held[cells] | pd.Index(cells).duplicated()
            is_held[cells] = True
            return rows[is_taken]

        crowded_out = []
        waiting = np.flatnonzero(origins.repeats == NONE)
        while len(waiting):
            is_ready = (origins.follows[waiting] == NONE) | (slots[origins.follows[waiting]] != NONE)
            unplaced, waiting = waiting[is_ready], waiting[~is_ready]
            for _ in range(_TRIES):
                if len(unplaced):
                    unplaced = place(unplaced)
            crowded_out.append(unplaced)

        # These histories hold most of a category's weight already.
        unplaced = np.concatenate(crowded_out)
        for positions in pd.Series(unplaced).groupby(events.group[unplaced]).indices.values():
            rows = unplaced[positions]
            slots[rows] = self._of_the_rest(shelf[rows[0]], is_held[first_cell[rows[0]] :], len(rows), rng)
        return np.where(origins.repeats == NONE, slots, slots[origins.repeats])

    def _by_weight(self, bounds: NDArray, leaning: NDArray, shelves: NDArray, rng: np.random.Generator) -> NDArray:
        offset = leaning * len(self._weights)
        starts, stops = self._shelf_starts[shelves], self._shelf_starts[shelves + 1]
        low, high = bounds[offset + starts], bounds[offset + stops]
        slots = np.searchsorted(bounds, low + rng.random(len(shelves)) * (high - low), "right") - 1 - offset
        return np.clip(slots, starts, stops - 1)

    def _of_the_rest(self, shelf: int, is_held: NDArray, count: int, rng: np.random.Generator) -> NDArray:
        """Samples by weight without replacement (Efraimidis-Spirakis). Items repeat only when the shelf runs out."""
        slots = np.arange(self._shelf_starts[shelf], self._shelf_starts[shelf + 1])
        order = np.lexsort((rng.exponential(size=len(slots)) / self._weights[slots], is_held[slots]))
        return slots[order[np.arange(count) % len(order)]]


def _one_of(options: NDArray, chances: NDArray, otherwise: NDArray, rng: np.random.Generator) -> NDArray:
    """Draws one option from each row that has any chance."""
    cumulative = np.cumsum(chances, axis=1)
    column = (cumulative > rng.random((len(options), 1), dtype=np.float32) * cumulative[:, -1:]).argmax(axis=1)
    return np.where(cumulative[:, -1] > 0, options[np.arange(len(options)), column], otherwise)
