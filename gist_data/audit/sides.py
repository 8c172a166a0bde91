"""The sides that audits compare: members, control users and histories, each as the events of one window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from gist_data.engine.warehouse import Warehouse, statement
from gist_data.evidence import SIGNALS, UNASSIGNED, EvidenceRule, count_signals
from gist_data.synthesis.participants import MAX_SAMPLED_EVENTS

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

    def merged(self, size: int) -> "Side":
        """Every `size` owners become one."""
        return self._rows(np.arange(len(self.owner)), self.owner // size)

    @cached_property
    def lengths(self) -> NDArray:
        return np.bincount(self.owner)

    @cached_property
    def counts(self) -> NDArray:
        """Events by owner, category and signal."""
        return self._count(slice(None))

    def items(self, item_count: int) -> sparse.csr_array:
        """1 where an owner has an item."""
        matrix = sparse.csr_array(
            (np.ones(len(self.item), np.float32), (self.owner, self.item)), (len(self), item_count)
        )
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

    def on_items(self, items: NDArray, rng: np.random.Generator) -> "Sides":
        """Real users' events on these items, and as large a part of each category in the histories."""
        members, control = (np.isin(side.item, items) for side in (self.members, self.control))
        width, category = len(self.members.category_ids), self.members.category
        share = np.bincount(category, members, width) / np.maximum(np.bincount(category, minlength=width), 1)
        drawn = rng.random(len(self.histories.item)) < share[self.histories.category]
        return Sides(self.members.only(members), self.control.only(control), self.histories.only(drawn))


@dataclass(frozen=True)
class Sample:
    """The sampled real users, and all their events. An item of the next period has a number of its own."""

    users: pd.DataFrame  # sampled_users, in the order of the owners' numbers
    events: Side  # `category` is -1 where the event's category has no pool
    period: NDArray

    @property
    def is_member(self) -> NDArray:
        return (self.users["panel"] == "member").to_numpy()

    @property
    def is_light(self) -> NDArray:
        return self.users["is_light"].to_numpy()

    def only(self, is_kept: NDArray) -> "Sample":
        """Those users."""
        events = is_kept[self.events.owner]
        return Sample(self.users[is_kept], self.events.only(events), self.period[events])

    def side(self, users: NDArray, period: int | None = None) -> Side:
        """Those users' events in categories that have a pool."""
        in_period = True if period is None else self.period == period
        return self.events.only(users[self.events.owner] & (self.events.category >= 0) & in_period)


def load_sample(warehouse: Warehouse) -> Sample:
    rows = warehouse.arrow(statement("audit/real_side"))
    users = warehouse.frame("from sampled_users order by user_row")
    return Sample(users, _side(warehouse, rows), rows["period"].to_numpy())


def load_histories(warehouse: Warehouse, *periods: int) -> Side:
    return _side(warehouse, warehouse.arrow(statement("audit/history_side"), periods=list(periods)))


def load_sides(warehouse: Warehouse, sample: Sample, period: int) -> Sides:
    members, control = (sample.side(own & ~sample.is_light, period) for own in (sample.is_member, ~sample.is_member))
    return Sides(members, control, load_histories(warehouse, period))


def _side(warehouse: Warehouse, rows: pa.Table) -> Side:
    category_ids = warehouse.arrow("select distinct category_id from item_pools order by all")["category_id"].to_numpy()
    later_periods = rows["period"].to_numpy().astype(np.int32)
    return Side(
        owner=rows["owner"].to_numpy(),
        item=rows["item_key"].to_numpy() + later_periods * warehouse.value("select count(*) from items"),
        category=pd.Index(category_ids).get_indexer(rows["category_id"].to_numpy()).astype(np.int16),
        is_sure=rows["is_sure"].to_numpy(),
        signal=rows["signal"].to_numpy(),
        second=rows["second"].to_numpy(),
        category_ids=category_ids,
    )
