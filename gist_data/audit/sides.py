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

FEWEST_USERS = 10  # no figure is computed or published about a side with fewer


@dataclass(frozen=True)
class Side:
    """Holds one entry for each event, sorted by owner. Owners are numbered from 0; `category` indexes `category_ids`.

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
        """Returns the first owners, each thinned evenly to at most `max_events` events."""
        owner = self.owner[: np.searchsorted(self.owner, owners)]
        position = np.arange(len(owner)) - (np.cumsum(self.lengths) - self.lengths)[owner]
        kept_share = np.minimum(max_events / self.lengths, 1)[owner]
        return self._rows(np.flatnonzero(np.floor((position + 1) * kept_share) > np.floor(position * kept_share)))

    def only(self, is_kept: NDArray) -> "Side":
        """Returns the marked events. Owners who are left with none drop out, and the others are numbered anew."""
        return self._rows(np.flatnonzero(is_kept), np.unique(self.owner[is_kept], return_inverse=True)[1])

    def merged(self, size: int) -> "Side":
        """Merges every `size` owners into one."""
        return self._rows(np.arange(len(self.owner)), self.owner // size)

    @cached_property
    def lengths(self) -> NDArray:
        return np.bincount(self.owner)

    @cached_property
    def counts(self) -> NDArray:
        """Events by owner, category and signal."""
        return self._count(self._cells, self.signal)

    def items(self, item_count: int) -> sparse.csr_array:
        """Returns a matrix with 1 where an owner has an item."""
        matrix = sparse.csr_array(
            (np.ones(len(self.item), np.float32), (self.owner, self.item)), (len(self), item_count)
        )
        matrix.data[:] = 1
        return matrix

    def interests(self, rule: EvidenceRule) -> NDArray:
        """Marks interests by owner and category, by the evidence rule. An item counts once for each signal."""
        items = int(self.item.max()) + 1
        ordered = np.sort((self._cells * len(SIGNALS) + self.signal) * items + self.item)
        distinct = ordered[np.diff(ordered, prepend=-1) != 0] // items
        counts = self._count(*np.divmod(distinct, len(SIGNALS)))
        return rule.is_interest(counts, counts.sum(axis=1, keepdims=True)) & (self.category_ids != UNASSIGNED)

    @property
    def _cells(self) -> NDArray:
        return self.owner.astype(np.int64) * len(self.category_ids) + self.category

    def _count(self, cells: NDArray, signals: NDArray) -> NDArray:
        owners, width = len(self), len(self.category_ids)
        return count_signals(cells, signals, owners * width).reshape(owners, width, len(SIGNALS)).astype(np.int32)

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
        """Keeps real users' events on these items, and thins each category of the histories to the same share."""
        is_member_kept = np.isin(self.members.item, items)
        is_control_kept = np.isin(self.control.item, items)
        width = len(self.members.category_ids)
        kept_events = np.bincount(self.members.category, is_member_kept, width)
        kept_share = kept_events / np.maximum(np.bincount(self.members.category, minlength=width), 1)
        # A real user loses an item with all its repeats, so a history does too.
        held = pd.factorize(self.histories.owner * (np.int64(1) + self.histories.item.max()) + self.histories.item)[0]
        is_history_kept = rng.random(len(held))[held] < kept_share[self.histories.category]
        return Sides(
            self.members.only(is_member_kept), self.control.only(is_control_kept), self.histories.only(is_history_kept)
        )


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
        """Returns the marked users, with their events."""
        events = is_kept[self.events.owner]
        return Sample(self.users[is_kept], self.events.only(events), self.period[events])

    def side(self, users: NDArray, period: int | None = None) -> Side:
        """Returns the marked users' events in categories that have a pool."""
        is_kept = users[self.events.owner] & (self.events.category >= 0)
        if period is not None:
            is_kept &= self.period == period
        return self.events.only(is_kept)


def load_sample(warehouse: Warehouse) -> Sample:
    rows = warehouse.arrow(statement("audit/real_side"))
    users = warehouse.frame("from sampled_users order by user_row")
    return Sample(users, _side(warehouse, rows), rows["period"].to_numpy())


def load_histories(warehouse: Warehouse, *periods: int) -> Side:
    return _side(warehouse, warehouse.arrow(statement("audit/history_side"), periods=list(periods)))


def sides_of(sample: Sample, histories: Side, period: int) -> Sides:
    members = sample.side(sample.is_member & ~sample.is_light, period)
    control = sample.side(~sample.is_member & ~sample.is_light, period)
    return Sides(members, control, histories)


def _side(warehouse: Warehouse, rows: pa.Table) -> Side:
    category_ids = warehouse.arrow("select distinct category_id from item_pools order by all")["category_id"].to_numpy()
    period = rows["period"].to_numpy().astype(np.int32)
    return Side(
        owner=rows["owner"].to_numpy(),
        item=rows["item_key"].to_numpy() + period * warehouse.value("select count(*) from items"),
        category=pd.Index(category_ids).get_indexer(rows["category_id"].to_numpy()).astype(np.int16),
        is_sure=rows["is_sure"].to_numpy(),
        signal=rows["signal"].to_numpy(),
        second=rows["second"].to_numpy(),
        category_ids=category_ids,
    )
