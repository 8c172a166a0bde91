"""A release's histories by segment, from its published files alone."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from scipy.special import stdtrit

from gist_data.release.read import SPLITS, Release

_COMMONEST = 3


def segment_rows(release: Release, names: dict[int, str]) -> list[dict[str, Any]]:
    """Empty for a release with no segments."""
    histories, oracle = (
        release.labels("histories").dropna(subset="segment").set_index("user_id"),
        release.labels("oracle"),
    )
    if histories.empty:
        return []
    owners = (
        pq.read_table(release.folder / "data" / f"{split}.parquet", columns=["user_id"]).to_pandas() for split in SPLITS
    )
    histories["events"] = pd.concat(owners)["user_id"].value_counts()
    histories["interests"] = oracle["user_id"].value_counts().reindex(histories.index, fill_value=0)
    rows = []
    for segment, own in histories.groupby("segment"):
        commonest = oracle.loc[oracle["user_id"].isin(own.index), "category_id"].value_counts().sort_index()
        rows.append(
            {
                "name": segment,
                "histories": len(own),
                "test_histories": int((own["split"] == "test").sum()),
                **{name: _with_interval(own[name]) for name in ("events", "interests")},
                "commonest": [
                    (names[number], count / len(own)) for number, count in commonest.nlargest(_COMMONEST).items()
                ],
            }
        )
    return rows


def _with_interval(values: pd.Series) -> str:
    """Student's, at 95%."""
    mean, reach = values.mean(), stdtrit(len(values) - 1, 0.975) * values.sem()
    return f"{mean:,.1f}" if np.isnan(reach) else f"{mean:,.1f} ({max(mean - reach, 0):,.1f} to {mean + reach:,.1f})"
