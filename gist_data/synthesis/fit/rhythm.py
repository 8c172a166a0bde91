"""How long users' histories are, and when their events happen."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.synthesis.statistics import DAY, GAP_EDGES, HOUR, SESSION_BREAK, Lengths, Rhythm

_CLIPPED_SHARE, _CLIPPED_USERS = 0.01, 5


def fit_lengths(lengths: NDArray, cohort_of_user: NDArray) -> Lengths:
    ordered, logs = np.sort(lengths), np.log(lengths)
    clipped_users = max(int(_CLIPPED_SHARE * len(lengths)), _CLIPPED_USERS)
    longest = ordered[-min(clipped_users + 1, len(lengths))]
    means = np.bincount(cohort_of_user, logs) / np.bincount(cohort_of_user)
    return Lengths(np.minimum(ordered, longest), means, float(np.std(logs - means[cohort_of_user])))


def fit_rhythm(events: pd.DataFrame, days: int) -> Rhythm:
    """`events` has `user_key` and `second`, counted from the midnight that opens the user's window, sorted."""
    seconds = events["second"].to_numpy()
    opens_user = np.diff(events["user_key"].to_numpy(), prepend=-1) != 0
    user = np.cumsum(opens_user) - 1
    gap = np.diff(seconds, prepend=0)
    opens_session = opens_user | (gap > SESSION_BREAK)
    opens_day = opens_user | (np.diff(seconds // DAY, prepend=0) != 0)
    habits = np.column_stack([np.bincount(user), np.bincount(user, opens_day), np.bincount(user, opens_session)])
    weight = 1 / habits[user, 0]
    gap_bin = np.searchsorted(GAP_EDGES, gap[~opens_session], "right") - 1
    return Rhythm(
        days=_chances(np.minimum(seconds // DAY, days - 1), weight, days),
        hours=_chances(seconds % DAY // HOUR, weight, 24),
        gaps=_chances(gap_bin, weight[~opens_session], len(GAP_EDGES) - 1),
        habits=habits[np.argsort(habits[:, 0], kind="stable")].astype(np.int64),
    )


def _chances(bins: NDArray, weights: NDArray, size: int) -> NDArray:
    totals = np.bincount(bins, weights, size) + 1e-3
    return totals / totals.sum()
