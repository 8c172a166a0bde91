"""The sides that audits compare: members, control users and histories, each as the events of one window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.engine.warehouse import Warehouse, statement
from gist_data.evidence import SIGNALS, UNASSIGNED, EvidenceRule, count_signals, is_positive
from gist_data.synthesis.fit.profiles import MAX_SAMPLED_EVENTS

FEWEST_USERS = 10  # on a side, for any figure about it to be computed or published


@dataclass(frozen=True)
class Side:
    """One entry an event, sorted by owner. Owners are numbered from 0; `category` indexes `category_ids`.

    `is_sure` marks the events on items with a sure label. Histories hold no others.
    """

    owner: NDArray
    item: NDArray
    category: NDArray
    is_sure: NDArray
    signal: NDArray
    second: NDArray
    category_ids: NDArray

    def __len__(self) -> int:
        return int(self.owner[-1]) + 1 if len(self.owner) else 0

    def first(self, owners: int, max_events: int = MAX_SAMPLED_EVENTS) -> "Side":
        """The first owners, each thinned evenly to at most so many events."""
        owner = self.owner[: np.searchsorted(self.owner, owners)]
        place = np.arange(len(owner)) - (np.cumsum(self.lengths) - self.lengths)[owner]
        pace = np.minimum(max_events / self.lengths, 1)[owner]
        return self._rows(np.flatnonzero(np.floor((place + 1) * pace) > np.floor(place * pace)))

    def only(self, is_kept: NDArray) -> "Side":
        """Those events. Owners who are left with none drop out, and the others are numbered anew."""
        return self._rows(np.flatnonzero(is_kept), np.unique(self.owner[is_kept], return_inverse=True)[1])

    def regrouped(self, group_of_owner: NDArray) -> "Side":
        groups = np.unique(group_of_owner, return_inverse=True)[1][self.owner]
        order = np.argsort(groups, kind="stable")
        return self._rows(order, groups[order])

    @cached_property
    def lengths(self) -> NDArray:
        return np.bincount(self.owner)

    @cached_property
    def counts(self) -> NDArray:
        """Events by owner, category and signal."""
        return self._count(slice(None))

    @cached_property
    def tastes(self) -> sparse.csr_array:
        """Shares of positive events by category, followed by those of negative ones."""
        columns = self.category + len(self.category_ids) * ~is_positive(self.signal)
        shares = (1 / self.lengths).astype(np.float32)[self.owner]
        return sparse.csr_array((shares, (self.owner, columns)), (len(self), 2 * len(self.category_ids)))

    def items(self, item_count: int, *, only_sure: bool = False) -> sparse.csr_array:
        """1 where an owner has an item."""
        rows = self.is_sure if only_sure else slice(None)
        owner, item = self.owner[rows], self.item[rows]
        matrix = sparse.csr_array((np.ones(len(item), np.float32), (owner, item)), (len(self), item_count))
        matrix.data[:] = 1
        return matrix

    def interests(self, rule: EvidenceRule) -> NDArray:
        """The oracle's rule, by owner and category."""
        triples = (self.owner.astype(np.int64) * (int(self.item.max()) + 1) + self.item) * len(SIGNALS) + self.signal
        counts = self._count(~pd.Index(triples).duplicated())
        return rule.is_interest(counts, counts.sum(axis=1, keepdims=True)) & (self.category_ids != UNASSIGNED)

    def _count(self, rows: NDArray | slice) -> NDArray:
        width = len(self.category_ids)
        cells = self.owner[rows].astype(np.int64) * width + self.category[rows]
        return count_signals(cells, self.signal[rows], len(self) * width).reshape(len(self), width, -1).astype(np.int32)

    def _rows(self, rows: NDArray, owner: NDArray | None = None) -> "Side":
        owner = self.owner[rows] if owner is None else owner
        columns = (self.item, self.category, self.is_sure, self.signal, self.second)
        item, category, is_sure, signal, second = (column[rows] for column in columns)
        return Side(owner, item, category, is_sure, signal, second, self.category_ids)


@dataclass(frozen=True)
class Sides:
    """Owners are in a keyed random order, so the first n of a side are a fair sample."""

    members: Side
    control: Side
    histories: Side
    member_cohorts: NDArray
    history_cohorts: NDArray

    def on_items(self, items: NDArray, rng: np.random.Generator) -> "Sides":
        """Real users' events on these items, and as large a part of each category in the histories."""
        members, control = (np.isin(side.item, items) for side in (self.members, self.control))
        width, category = len(self.members.category_ids), self.members.category
        share = np.bincount(category, members, width) / np.maximum(np.bincount(category, minlength=width), 1)
        drawn = rng.random(len(self.histories.item)) < share[self.histories.category]
        return Sides(
            members=self.members.only(members),
            control=self.control.only(control),
            histories=self.histories.only(drawn),
            member_cohorts=self.member_cohorts[np.unique(self.members.owner[members])],
            history_cohorts=self.history_cohorts[np.unique(self.histories.owner[drawn])],
        )


@dataclass(frozen=True)
class Audiences:
    """What a platform shows of each item. The viewers include the control, so they say nothing of who was used."""

    viewers: NDArray
    category: NDArray  # -1 where the item has no sure label


@dataclass(frozen=True)
class Exposure:
    """All that the privacy audit attacks, over all periods. An item of the next period has a number of its own."""

    sides: Sides
    light_users: Side
    light_control: Side
    audiences: Audiences
    user_segments: NDArray  # of the members and then the control; '' where the release has none
    history_segments: NDArray


def load_sides(warehouse: Warehouse, *periods: int) -> Sides:
    return Sides(
        members=_side(warehouse, "audit/real_side", periods, panel="member"),
        control=_side(warehouse, "audit/real_side", periods, panel="control"),
        histories=_side(warehouse, "audit/history_side", periods),
        member_cohorts=warehouse.arrow(statement("audit/member_cohorts"))["cohort"].to_numpy(),
        history_cohorts=warehouse.arrow("select cohort from histories order by history_id")["cohort"].to_numpy(),
    )


def load_exposure(warehouse: Warehouse, sides: Sides, period_count: int) -> Exposure:
    periods, item_count = tuple(range(period_count)), warehouse.value("select count(*) from items")
    watched = warehouse.frame("from item_viewers join item_categories using (item_key)")
    rows = watched["item_key"] + item_count * watched["period"].astype("int64")
    viewers, category = np.zeros(period_count * item_count), np.full(period_count * item_count, -1)
    viewers[rows] = watched["all_viewers"]
    category[rows] = np.where(watched["is_sure"], np.unique(watched["category_id"], return_inverse=True)[1], -1)
    return Exposure(
        sides=sides,
        light_users=_side(warehouse, "audit/light_side", periods, panel="member"),
        light_control=_side(warehouse, "audit/light_side", periods, panel="control"),
        audiences=Audiences(viewers, category),
        user_segments=warehouse.arrow(statement("audit/user_segments"))["segment"].to_numpy(),
        history_segments=warehouse.arrow("select coalesce(segment, '') as segment from histories order by history_id")[
            "segment"
        ].to_numpy(),
    )


def _side(warehouse: Warehouse, name: str, periods: tuple[int, ...], **arguments: str) -> Side:
    category_ids = warehouse.arrow("select distinct category_id from item_pools order by all")["category_id"].to_numpy()
    rows = warehouse.arrow(statement(name), periods=list(periods), **arguments)
    later_periods = rows["period"].to_numpy().astype(np.int64) - periods[0]
    return Side(
        owner=(np.cumsum(np.diff(rows["rank"].to_numpy(), prepend=-1) != 0) - 1).astype(np.int32),
        item=rows["item_key"].to_numpy() + later_periods * warehouse.value("select count(*) from items"),
        category=pd.Index(category_ids).get_indexer(rows["category_id"].to_numpy()).astype(np.int16),
        is_sure=rows["is_sure"].to_numpy(),
        signal=rows["signal"].to_numpy(),
        second=rows["second"].to_numpy(),
        category_ids=category_ids,
    )
