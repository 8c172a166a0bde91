"""What a cohort's members have in common.

What fewer than three members have is dropped from their cohort and joins a background that all cohorts share, which
keeps the population's mix.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.evidence import SIGNALS
from gist_data.synthesis.fit.profiles import Profiles
from gist_data.synthesis.statistics import LIKED, ROLES, SHUNNED, STRAY, CohortTastes, Tastes, normalised

MIN_HOLDERS = 3


def fit_tastes(profiles: Profiles, cohort_of_user: NDArray, *, min_users: int) -> Tastes:
    is_shared = shared_in_cohort(profiles, cohort_of_user)
    holders, shares = _totals(profiles, slice(None))
    dropped_holders, dropped_shares = _totals(profiles, ~is_shared)
    is_common = holders >= min_users

    user_roles = profiles.user.astype(np.int64) * len(ROLES) + profiles.roles
    size = len(cohort_of_user) * len(ROLES)
    focus_counts = np.bincount(user_roles, minlength=size).reshape(-1, len(ROLES))
    role_shares = np.bincount(user_roles, profiles.shares.sum(axis=1), size).reshape(-1, len(ROLES))
    signal_shares = np.column_stack([np.bincount(profiles.user, column) for column in profiles.shares.T])

    def cohort_tastes(rows: NDArray, members: NDArray) -> CohortTastes:
        shared = rows[is_shared[rows]]
        cells, cell_of_row = np.unique(profiles.cells[shared], return_inverse=True)
        own_holders, own_shares = _sums(cell_of_row, profiles.shares[shared], len(cells))
        return CohortTastes(
            cells=cells,
            holders=own_holders,
            shares=own_shares,
            focus_counts=focus_counts[members],
            stray_share=profiles.shares[rows[profiles.roles[rows] == STRAY]].sum(),
            signal_mix=signal_shares[members].mean(axis=0),
        )

    return Tastes(
        category_ids=profiles.category_ids,
        cohorts=list(map(cohort_tastes, _positions(cohort_of_user[profiles.user]), _positions(cohort_of_user))),
        usual_shares=is_common[..., None] * shares / np.maximum(holders, 1)[..., None],
        background_foci=normalised(is_common * dropped_holders, axis=1),
        all_strays=normalised(is_common[STRAY, :, None] * shares[STRAY]),
        dropped_strays=normalised(is_common[STRAY, :, None] * dropped_shares[STRAY]),
        share_by_count=[_mean_by(focus_counts[:, role], role_shares[:, role]) for role in (LIKED, SHUNNED)],
        signal_mix=signal_shares.mean(axis=0),
        style_evenness=_style_evenness(signal_shares, profiles.lengths, cohort_of_user),
    )


def shared_in_cohort(profiles: Profiles, cohort_of_user: NDArray) -> NDArray:
    """For each entry, whether enough of the user's cohort have that category in that role."""
    cohort_cells = cohort_of_user[profiles.user].astype(np.int64) * len(ROLES) * len(profiles.category_ids)
    entries = pd.factorize(cohort_cells + profiles.cells)[0]
    return (np.bincount(entries) >= MIN_HOLDERS)[entries]


def _totals(profiles: Profiles, rows: NDArray | slice) -> tuple[NDArray, NDArray]:
    """By role and category: how many of these entries there are, and their summed shares."""
    holders, shares = _sums(profiles.cells[rows], profiles.shares[rows], len(ROLES) * len(profiles.category_ids))
    return holders.reshape(len(ROLES), -1), shares.reshape(len(ROLES), -1, len(SIGNALS))


def _sums(groups: NDArray, shares: NDArray, size: int) -> tuple[NDArray, NDArray]:
    return np.bincount(groups, minlength=size), np.column_stack([np.bincount(groups, own, size) for own in shares.T])


def _style_evenness(signal_shares: NDArray, lengths: NDArray, cohort_of_user: NDArray) -> float:
    """The Dirichlet concentration at which signal mixes vary within a cohort as they really do, chance aside."""
    means = np.column_stack([_mean_by(cohort_of_user, column) for column in signal_shares.T])[cohort_of_user]
    sizes = np.bincount(cohort_of_user)[cohort_of_user]
    spread = ((signal_shares - means) ** 2).sum(axis=1) * sizes / (sizes - 1)
    room, chance = 1 - (means**2).sum(axis=1), 1 / lengths
    correlation = (spread.sum() - room @ chance) / max(room @ (1 - chance), 1e-9)
    return 1 / float(np.clip(correlation, 1e-3, 0.9)) - 1


def _positions(groups: NDArray) -> list[NDArray]:
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def _mean_by(groups: NDArray, values: NDArray) -> NDArray:
    """The mean for each group number, interpolated where a number has no values."""
    sizes = np.bincount(groups)
    present = np.flatnonzero(sizes)
    return np.interp(np.arange(len(sizes)), present, np.bincount(groups, values)[present] / sizes[present])
