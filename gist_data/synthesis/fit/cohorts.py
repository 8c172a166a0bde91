"""Groups similar users, at least `min_users` in each cohort and nobody in two, in n log n time."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse
from gist_data.storage.keys import Key
from gist_data.synthesis.fit.profiles import member_profiles
from gist_data.synthesis.windows import periods

_MAX_DIMENSIONS = 96
_USERS_FOR_AXES = 20_000
_REFINEMENTS = 4
_SMALLEST_SIDE = 0.1  # keeps the tree shallow


def make_cohorts(warehouse: Warehouse, config: Config, key: Key, seed: str) -> dict[str, Any]:
    """By taste in all periods, or members who go separate ways would blur the next window."""
    profiles = [member_profiles(warehouse, period=period) for period in range(periods(config))]
    rng = key.rng("cohorts", seed, *(own.digest() for own in profiles))
    settings, members = config.cohorts, len(profiles[0].user_keys)
    most_cohorts = max((settings.max_histories or members * settings.histories) // settings.histories, 1)
    size = max(settings.min_users, members // (most_cohorts + 1) + 1)  # the smallest that gives no more
    tastes = sparse.hstack([own.taste_matrix() for own in profiles], format="csr")
    cohort = form_cohorts(tastes, min_users=size, rng=rng)
    warehouse.put("cohorts", pd.DataFrame({"user_key": profiles[0].user_keys, "cohort": cohort}))
    return {"cohorts": int(cohort.max()) + 1}


def form_cohorts(tastes: sparse.csr_array, *, min_users: int, rng: np.random.Generator) -> NDArray:
    """Each user's cohort. Groups are split in two by taste, at a size that leaves whole cohorts on both sides."""
    points = _main_axes(tastes, rng)
    cohort = np.empty(len(points), dtype=np.int32)
    numbers = iter(rng.permutation(len(points) // min_users))  # a cohort's number says nothing about it
    groups = [np.arange(len(points))]
    while groups:
        users = groups.pop()
        cohorts = len(users) // min_users
        if cohorts == 1:
            cohort[users] = next(numbers)
            continue
        side = _side(points[users], rng)
        fewest = max(1, int(_SMALLEST_SIDE * cohorts))
        on_the_left = min(max(round(np.count_nonzero(side < 0) / len(users) * cohorts), fewest), cohorts - fewest)
        groups += np.split(users[np.argsort(side, kind="stable")], [len(users) * on_the_left // cohorts])
    return cohort


def _main_axes(tastes: sparse.csr_array, rng: np.random.Generator) -> NDArray:
    if tastes.shape[1] <= _MAX_DIMENSIONS:
        return tastes.toarray()
    sample = tastes[rng.choice(tastes.shape[0], min(tastes.shape[0], _USERS_FOR_AXES), replace=False)]
    axes = np.linalg.eigh((sample.T @ sample).toarray())[1][:, -_MAX_DIMENSIONS:]
    return tastes @ axes


def _side(points: NDArray, rng: np.random.Generator) -> NDArray:
    """Signed distances from a 2-means boundary, which starts across the direction of greatest spread."""
    points -= points.mean(axis=0)
    side = points @ points[rng.integers(len(points))]
    for _ in range(_REFINEMENTS):
        side = points @ (side @ points)
        side /= np.abs(side).max() + 1e-12
    for _ in range(_REFINEMENTS):
        is_right = side > 0
        on_the_right = np.count_nonzero(is_right)
        if on_the_right in (0, len(points)):
            break
        total = is_right.astype(points.dtype) @ points
        right, left = total / on_the_right, -total / (len(points) - on_the_right)
        side = points @ (right - left) - (right @ right - left @ left) / 2
    return side
