"""The members' mean taste, order and drift, from one noisy sum."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gist_data.evidence import EvidenceRule
from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import HOUR, SESSION_BREAK, Figure
from gist_data.synthesis.neighbours import Neighbours
from gist_data.synthesis.sequences import (
    Figures,
    Sequences,
    drift_figures,
    mean_by_owner,
    order_figures,
    same_category_chances,
    taste_figures,
)

# What a figure is multiplied by in a member's row, so that few rows reach the length at which they are clipped.
SCALES = {
    "popularity": 0.6,
    "taste_for_popularity": 0.6,
    "taste": 0.8,
    "taste_across_categories": 1.5,
    "taste_in_negatives": 0.8,
    "taste_across_windows": 0.8,
    "recency": 1.5,
    "runs": 1.0,
    "runs_across_sessions": 0.6,
    "drift": 0.4,
    "focus": 0.6,
    "whole_hours": 0.15,
}
_COUNT_SCALE = 0.15  # the same, for the 1 that counts a member who has the figure
_SIGMAS_OF_A_COUNT = 4


def member_figures(events: pa.Table, neighbours: Neighbours, rule: EvidenceRule) -> pa.Table:
    """Returns a row of figures for each user. `events` has the rows of member_sequences.sql.

    Taste and runs are measured on releasable items, since histories hold no others. Drift needs every event.
    """
    user_keys, owner = np.unique(events["user_key"].to_numpy(), return_inverse=True)
    period, category, signal, second = (
        events[name].to_numpy() for name in ("period", "category_id", "signal", "second")
    )
    gap = np.diff(second, prepend=0)
    sequences = Sequences(len(user_keys), owner, period, category, signal, np.cumsum(gap > SESSION_BREAK))
    rows = neighbours.rows_of(events["item_key"].to_numpy())
    on_releasable = sequences.only(rows >= 0)
    has_gap = np.diff(owner, prepend=-1) == 0
    figures = {
        **taste_figures(on_releasable, rows[rows >= 0], neighbours),
        **order_figures(on_releasable),
        **drift_figures(sequences, rule),
        "focus": same_category_chances(sequences)[::2],
        "whole_hours": mean_by_owner(owner[has_gap], gap[has_gap] % HOUR == 0, len(user_keys)),
    }
    return pa.table({"user_key": user_keys, **figures})


def measure_sequences(figures: Figures, noise: Noise, share: float) -> dict[str, Figure]:
    """Leaves out a figure that too few members have."""
    values: NDArray = np.column_stack([scale * figures[name] for name, scale in SCALES.items()])
    rows = np.hstack([np.nan_to_num(values), _COUNT_SCALE * ~np.isnan(values)])
    sums, counts = np.split(noise.sum(rows, share), 2)
    sigma = noise.sigma(share)
    measured = {}
    for (name, scale), total, count in zip(SCALES.items(), sums, counts, strict=True):
        if count > _SIGMAS_OF_A_COUNT * sigma:
            members = count / _COUNT_SCALE
            measured[name] = Figure(mean=total / scale / members, sigma=sigma / scale / members, members=members)
    return measured
