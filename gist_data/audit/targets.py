"""Sampled real users as the targets of every attack, and what an attacker sees of a release."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.audit import attacks
from gist_data.audit.sides import Sample, Side
from gist_data.evidence import EvidenceRule, is_positive
from gist_data.synthesis.viewers import UNIT, says_of

_GROUP_SHARE = 0.2

Scores = dict[str, NDArray]  # by "attack/way", since an attack may have several ways to score


@dataclass(frozen=True)
class Audiences:
    """What a platform shows of each item. The viewers include the control, so they say nothing of who was used."""

    viewers: NDArray  # by period and item
    category_ids: NDArray  # by item; 0 where it could not be released anyway


@dataclass(frozen=True)
class Shown:
    """A release. `draws` counts the events on each item, by the sides' numbers for items."""

    histories: Side
    draws: NDArray
    segments: NDArray  # by history; '' for none


class Targets:
    """One row a sampled user."""

    def __init__(self, sample: Sample, audiences: Audiences, rule: EvidenceRule, rng: np.random.Generator) -> None:
        events, (periods, item_count) = sample.events, audiences.viewers.shape
        self.user_keys, self.segments = sample.users["user_key"].to_numpy(), sample.users["segment"].to_numpy()
        self.is_light = is_light = sample.is_light
        shape = len(is_light), periods * item_count
        views = sparse.csr_array((np.ones(len(events.item)), (events.owner, events.item)), shape)
        owner = np.repeat(np.arange(len(is_light)), np.diff(views.indptr))
        self.says = sparse.csr_array((says_of(owner, views.data), views.indices, views.indptr), shape)

        category_ids = np.tile(audiences.category_ids, periods)
        self._cells = np.flatnonzero(audiences.viewers.ravel() * category_ids)
        self._cell_says = self.says[:, self._cells] / UNIT
        self._cell_viewers = audiences.viewers.ravel()[self._cells]
        self._cell_categories = np.unique(category_ids[self._cells], return_inverse=True)[1]
        # An item gets into a release by its viewers in all periods together.
        self._item_of_cell = np.unique(self._cells % item_count, return_inverse=True)[1]
        self._item_says = sparse.csr_array(
            self._cell_says @ sparse.eye_array(self._item_of_cell.max() + 1, format="csr")[self._item_of_cell]
        )
        self._item_viewers = np.bincount(self._item_of_cell, self._cell_viewers)
        self._rare_items = attacks.rare_items(self._cell_says, rng)
        self._tastes = _tastes(events, len(is_light))

        interests = np.zeros((len(is_light), len(events.category_ids)), dtype=bool)
        interests[~is_light] = sample.side(~is_light).interests(rule)
        self.has_hidden_interest = interests.sum(axis=1) >= 2
        self._hidden = (interests * rng.random(interests.shape)).argmax(axis=1)
        # Cross-entropy against the population, which unlike a distance does not just pick out short histories.
        oddness = self._tastes**2 @ -np.log((self._tastes**2).mean(axis=0) + 1e-6)

        def top(values: NDArray) -> NDArray:
            return ~is_light & (values >= np.quantile(values[~is_light], 1 - _GROUP_SHARE))

        self.groups = {
            "everyone": np.ones(len(is_light), dtype=bool),
            "members": ~is_light,
            "light_users": is_light,
            "heaviest": top(events.lengths),
            "most_unusual": top(oddness),
        }

    def attack(self, shown: Shown) -> Scores:
        """Light users score apart from the others, so scores are standardised among each."""
        draws, tastes = shown.draws[self._cells], _tastes(shown.histories, len(shown.histories))
        held, drawn = shown.histories.items(len(shown.draws))[:, self._cells], np.flatnonzero(draws)
        presence = self._item_says, np.bincount(self._item_of_cell, draws) > 0, self._item_viewers

        def likelihood(cells: NDArray | slice) -> NDArray:
            known = draws[cells], self._cell_viewers[cells], self._cell_categories[cells]
            return attacks.item_likelihood(self._cell_says[:, cells], *known)

        scores = {
            "item_likelihood/all": likelihood(slice(None)),
            "item_likelihood/drawn": likelihood(drawn if len(drawn) else slice(None)),
            "rare_item_presence/sum": attacks.rare_item_presence(*presence),
            "rare_item_presence/rarest": attacks.rarest_present_item(*presence),
            "rare_item_overlap/all": attacks.rare_item_overlap(self._rare_items, held),
            "category_profile/all": attacks.category_profile(self._tastes, tastes),
            "hidden_interest/all": attacks.hidden_interest(self._tastes, self._hidden, tastes),
        }
        if self.segments.astype(bool).any():
            scores |= self._within_segments(held, tastes, shown.segments)
        return {name: _standardised(own, self.is_light) for name, own in scores.items()}

    def _within_segments(self, held: sparse.csr_array, tastes: NDArray, segments: NDArray) -> Scores:
        """Segments are published too, so an attacker need only search a target's own."""
        overlap, profile = np.zeros((2, len(self.segments)))
        for name in set(segments) & set(self.segments):
            rows, histories = np.flatnonzero(self.segments == name), np.flatnonzero(segments == name)
            overlap[rows] = attacks.rare_item_overlap(self._rare_items[rows], held[histories])
            profile[rows] = attacks.category_profile(self._tastes[rows], tastes[histories])
        return {
            "rare_item_overlap/segment": _standardised(overlap, self.segments),
            "category_profile/segment": _standardised(profile, self.segments),
        }


def _tastes(side: Side, owners: int) -> NDArray:
    """The roots of each owner's shares of positive events by category, followed by those of negative ones."""
    rows, width = side.category >= 0, len(side.category_ids)
    columns = side.category[rows] + width * ~is_positive(side.signal[rows])
    counts = np.bincount(side.owner[rows].astype(np.int64) * 2 * width + columns, minlength=owners * 2 * width)
    counts = counts.reshape(owners, -1)
    return np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), dtype=np.float32)


def _standardised(scores: NDArray, groups: NDArray) -> NDArray:
    group = pd.factorize(groups)[0]
    sizes = np.bincount(group)
    centred = scores - (np.bincount(group, scores) / sizes)[group]
    return (centred / np.sqrt(np.bincount(group, centred**2) / sizes + 1e-18)[group]).round(4)
