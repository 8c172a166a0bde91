"""A release's histories by segment, from its published files alone."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from scipy.special import stdtrit

from gist_data.release.read import SPLITS, Release

_COMMONEST = 3


def segment_rows(release: Release, names: dict[int, str]) -> list[dict[str, Any]]:
    """Returns one row for each segment, and none for a release with no segments."""
    histories = release.labels("histories").dropna(subset="segment").set_index("user_id")
    oracle = release.labels("oracle")
    if histories.empty:
        return []
    owners = (
        pq.read_table(release.folder / "data" / f"{split}.parquet", columns=["user_id"]).to_pandas() for split in SPLITS
    )
    histories["events"] = pd.concat(owners)["user_id"].value_counts()
    histories["interests"] = oracle["user_id"].value_counts().reindex(histories.index, fill_value=0)
    rows = []
    for name, segment in histories.groupby("segment"):
        interest_counts = oracle.loc[oracle["user_id"].isin(segment.index), "category_id"].value_counts().sort_index()
        commonest = interest_counts.nlargest(_COMMONEST)
        rows.append(
            {
                "name": name,
                "histories": len(segment),
                "test_histories": int((segment["split"] == "test").sum()),
                "events": _with_interval(segment["events"]),
                "interests": _with_interval(segment["interests"]),
                "commonest": [(names[number], count / len(segment)) for number, count in commonest.items()],
            }
        )
    return rows


def _with_interval(values: pd.Series) -> str:
    """Formats the mean with its 95% interval from Student's t. A single value has no interval."""
    mean = values.mean()
    margin = stdtrit(len(values) - 1, 0.975) * values.sem()
    if np.isnan(margin):
        return f"{mean:,.1f}"
    return f"{mean:,.1f} ({max(mean - margin, 0):,.1f} to {mean + margin:,.1f})"
