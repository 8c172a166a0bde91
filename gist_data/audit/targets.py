"""Sampled real users as the targets of every attack, and what an attacker sees of a release."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.audit import attacks
from gist_data.audit.sides import Sample, Side
from gist_data.evidence import EvidenceRule, is_positive
from gist_data.synthesis.viewers import UNIT, clipped_views_of

_GROUP_SHARE = 0.2  # the share of members who count as the heaviest, and as the most unusual

Scores = dict[str, NDArray]  # by "attack/way", since an attack may have several ways to score


@dataclass(frozen=True)
class Audiences:
    """What a platform shows of each item. The viewers include the control, so they say nothing of who was used."""

    viewers: NDArray  # by period and item
    category_ids: NDArray  # by item; 0 where it could not be released anyway


@dataclass(frozen=True)
class Shown:
    """What an attacker sees of a release. `draws` counts the events on each item, by the sides' numbers for items."""

    histories: Side
    draws: NDArray
    segments: NDArray  # by history; '' for none


class Targets:
    """Holds one row for each sampled user. A cell is one item in one period that was watched and could be released."""

    def __init__(self, sample: Sample, audiences: Audiences, rule: EvidenceRule, rng: np.random.Generator) -> None:
        periods, item_count = audiences.viewers.shape
        self.user_keys = sample.users["user_key"].to_numpy()
        self.segments = sample.users["segment"].to_numpy()
        self.is_light = sample.is_light
        user_count = len(self.is_light)
        self.clipped_views = _says_by_user(sample.events, shape=(user_count, periods * item_count))

        category_ids = np.tile(audiences.category_ids, periods)
        self._cells = np.flatnonzero(audiences.viewers.ravel() * category_ids)
        self._cell_views = self.clipped_views[:, self._cells] / UNIT
        self._cell_viewers = audiences.viewers.ravel()[self._cells]
        self._cell_categories = np.unique(category_ids[self._cells], return_inverse=True)[1]

        # An item gets into a release by its viewers in all periods together.
        self._item_of_cell = np.unique(self._cells % item_count, return_inverse=True)[1]
        cells_to_items = sparse.eye_array(self._item_of_cell.max() + 1, format="csr")[self._item_of_cell]
        self._item_views = sparse.csr_array(self._cell_views @ cells_to_items)
        self._item_viewers = np.bincount(self._item_of_cell, self._cell_viewers)
        self._rare_items = attacks.rare_items(self._cell_views, rng)
        self._by_rarity = attacks.with_rarest_first(self._cell_views, self._cell_viewers)
        self._tastes = _tastes(sample.events, user_count)

        interests = np.zeros((user_count, len(sample.events.category_ids)), dtype=bool)
        interests[~self.is_light] = sample.side(~self.is_light).interests(rule)
        self.has_hidden_interest = interests.sum(axis=1) >= 2
        self._hidden = (interests * rng.random(interests.shape)).argmax(axis=1)  # one interest of each, at random
        self.groups = _groups(self.is_light, sample.events.lengths, self._tastes)

    def attack(self, shown: Shown) -> Scores:
        """Runs every attack. Light users score apart from the others, so scores are standardised among each."""
        draws = shown.draws[self._cells]
        tastes = _tastes(shown.histories, len(shown.histories))
        held = shown.histories.items(len(shown.draws))[:, self._cells]
        drawn = np.flatnonzero(draws)
        is_present = np.bincount(self._item_of_cell, draws) > 0

        def likelihood(cells: NDArray | slice) -> NDArray:
            return attacks.item_likelihood(
                self._cell_views[:, cells], draws[cells], self._cell_viewers[cells], self._cell_categories[cells]
            )

        scores = {
            "item_likelihood/all": likelihood(slice(None)),
            "item_likelihood/drawn": likelihood(drawn if len(drawn) else slice(None)),
            "rare_item_presence/sum": attacks.rare_item_presence(self._item_views, is_present, self._item_viewers),
            "rare_item_presence/rarest": attacks.rarest_present_item(self._item_views, is_present, self._item_viewers),
            "rare_item_overlap/all": attacks.rare_item_overlap(self._rare_items, held),
            "item_pairs/all": attacks.item_pairs(self._by_rarity, held),
            "category_profile/all": attacks.category_profile(self._tastes, tastes),
            "hidden_interest/all": attacks.hidden_interest(self._tastes, self._hidden, tastes),
        }
        if self.segments.astype(bool).any():
            scores |= self._within_segments(held, tastes, shown.segments)
        return {name: _standardised(values, self.is_light) for name, values in scores.items()}

    def _within_segments(self, held: sparse.csr_array, tastes: NDArray, segments: NDArray) -> Scores:
        """Segments are published too, so an attacker need only search a target's own."""
        overlap, profile = np.zeros((2, len(self.segments)))
        for name in set(segments) & set(self.segments):
            rows = np.flatnonzero(self.segments == name)
            histories = np.flatnonzero(segments == name)
            overlap[rows] = attacks.rare_item_overlap(self._rare_items[rows], held[histories])
            profile[rows] = attacks.category_profile(self._tastes[rows], tastes[histories])
        return {
            "rare_item_overlap/segment": _standardised(overlap, self.segments),
            "category_profile/segment": _standardised(profile, self.segments),
        }


def _says_by_user(events: Side, shape: tuple[int, int]) -> sparse.csr_array:
    """Returns what each user adds to each item's count."""
    views = sparse.csr_array((np.ones(len(events.item)), (events.owner, events.item)), shape)
    owner = np.repeat(np.arange(shape[0]), np.diff(views.indptr))
    return sparse.csr_array((clipped_views_of(owner, views.data), views.indices, views.indptr), shape)


def _groups(is_light: NDArray, lengths: NDArray, tastes: NDArray) -> dict[str, NDArray]:
    """Marks the users of each group on which the attacks are measured."""

    def top_members(values: NDArray) -> NDArray:
        return ~is_light & (values >= np.quantile(values[~is_light], 1 - _GROUP_SHARE))

    # Unlike a distance, the cross-entropy against the population does not just pick out short histories.
    cross_entropy = tastes**2 @ -np.log((tastes**2).mean(axis=0) + 1e-6)
    return {
        "everyone": np.ones(len(is_light), dtype=bool),
        "members": ~is_light,
        "light_users": is_light,
        "heaviest": top_members(lengths),
        "most_unusual": top_members(cross_entropy),
    }


def _tastes(side: Side, owners: int) -> NDArray:
    """Returns the square roots of each owner's shares of positive events by category, then those of negative ones."""
    rows = side.category >= 0
    width = len(side.category_ids)
    columns = side.category[rows] + width * ~is_positive(side.signal[rows])
    counts = np.bincount(side.owner[rows].astype(np.int64) * 2 * width + columns, minlength=owners * 2 * width)
    counts = counts.reshape(owners, -1)
    return np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), dtype=np.float32)


def _standardised(scores: NDArray, groups: NDArray) -> NDArray:
    """Returns z-scores within each group."""
    group = pd.factorize(groups)[0]
    sizes = np.bincount(group)
    centred = scores - (np.bincount(group, scores) / sizes)[group]
    return (centred / np.sqrt(np.bincount(group, centred**2) / sizes + 1e-18)[group]).round(4)
