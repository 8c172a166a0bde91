"""The frozen oracle, and the splits."""

from typing import Any

import pandas as pd

from gist_data.config import Splits
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.evidence import SIGNALS, UNASSIGNED, EvidenceRule
from gist_data.storage.keys import Key


def compute_oracle(warehouse: Warehouse, events_table: str, rule: EvidenceRule) -> pd.DataFrame:
    """Returns one row for each history, period and interest, computed from the drawn events alone."""
    counts = warehouse.frame(
        f"with drawn_events as (from {events_table}) from ({statement('synthesis/history_counts')})"
    )
    counts = counts.sort_values(["history_id", "period", "category_id"])
    totals = counts.groupby(["history_id", "period"])[list(SIGNALS)].transform("sum")
    is_interest = rule.is_interest(counts[list(SIGNALS)].to_numpy(), totals.to_numpy())
    return counts.loc[is_interest & (counts["category_id"] != UNASSIGNED), ["history_id", "period", "category_id"]]


def make_oracle(warehouse: Warehouse, rule: EvidenceRule) -> dict[str, Any]:
    warehouse.put("oracle", compute_oracle(warehouse, "history_events", rule))
    warehouse.put("twin_oracle", compute_oracle(warehouse, "twin_events", rule))
    return {"interests": warehouse.value("select count(*) from oracle where period = 0")}


def deal_splits(warehouse: Warehouse, shares: Splits, key: Key) -> pd.DataFrame:
    """Returns each history with its segment and split. Segments are split separately."""
    histories = warehouse.frame("select history_id, segment from histories order by all")
    rng = key.rng("splits")
    histories["split"] = ""
    for rows in histories.groupby("segment", dropna=False).indices.values():
        histories.loc[rows, "split"] = rng.permutation(_split_names(len(rows), shares))
    return histories


def make_splits(warehouse: Warehouse, shares: Splits, key: Key) -> None:
    warehouse.rows(
        "create or replace table splits as "
        "select history_id, histories.segment, split from histories join dealt using (history_id)",
        dealt=deal_splits(warehouse, shares, key),
    )


def _split_names(histories: int, shares: Splits) -> list[str]:
    """Returns a split's name for each history. Test always gets one, and the others do where there are enough."""
    names: list[str] = []
    for name, share in (("train", shares.train), ("validation", shares.validation)):
        if share:
            wanted = max(round(share * histories), 1)
            available = histories - 1 - len(names)
            names += [name] * min(wanted, available)
    return names + ["test"] * (histories - len(names))
