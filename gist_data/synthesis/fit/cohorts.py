"""Groups similar users, at least `min_users` in each cohort and nobody in two, in n log n time."""

import itertools
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.config import Cohorts, Config
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.storage.files import digest
from gist_data.storage.keys import Key
from gist_data.synthesis.fit.profiles import member_profiles, member_segments
from gist_data.synthesis.windows import periods

_MAX_DIMENSIONS = 96
_USERS_FOR_AXES, _USERS_A_BLOCK = 20_000, 2_000
_REFINEMENTS = 4
_SMALLEST_SIDE = 0.1  # keeps the tree shallow


def make_cohorts(warehouse: Warehouse, config: Config, key: Key, seed: str) -> dict[str, Any]:
    """By taste in all periods, or members who go separate ways would blur the next window."""
    profiles = [member_profiles(warehouse, period=period) for period in range(periods(config))]
    segments = member_segments(warehouse)
    rng = key.rng("cohorts", seed, digest(segments.tolist()), *(own.digest() for own in profiles))
    members_by_segment = list(pd.Series(segments).groupby(segments).indices.values())
    if config.privacy.epsilon:  # these cohorts serve only the audits, and a small segment must not stop the release
        members_by_segment = [np.arange(len(segments))]
    size = _cohort_size(np.array(list(map(len, members_by_segment))), config.cohorts)
    matrices = [own.taste_matrix() for own in profiles]
    tastes = sparse.hstack(matrices, format="csr") if config.window.next else matrices[0]
    cohort, count = np.empty(len(segments), dtype=np.int32), 0
    for members in members_by_segment:
        cohort[members] = count + form_cohorts(
            tastes[members] if config.users else tastes, min_users=min(size, len(members)), rng=rng
        )
        count = int(cohort[members].max()) + 1
    numbers = rng.permutation(count).astype(np.int32)  # a cohort's number says nothing about it
    warehouse.put("cohorts", pd.DataFrame({"user_key": profiles[0].user_keys, "cohort": numbers[cohort]}))
    return {"cohorts": count}


def _cohort_size(members: NDArray, settings: Cohorts) -> int:
    """The smallest that keeps within max_histories, with a cohort for each segment at the least."""
    most_cohorts = (settings.max_histories or members.sum() * settings.histories) // settings.histories
    if most_cohorts < len(members):
        raise GistError(f"cohorts.max_histories leaves no cohort for some of the {len(members)} segments. Raise it.")
    sizes = range(settings.min_users, max(members.max(), settings.min_users) + 1)
    return sizes[bisect_left(sizes, True, key=lambda size: np.maximum(members // size, 1).sum() <= most_cohorts)]


def form_cohorts(tastes: sparse.csr_array, *, min_users: int, rng: np.random.Generator) -> NDArray:
    """Each user's cohort. Groups are split in two by taste, at a size that leaves whole cohorts on both sides."""
    points = _main_axes(tastes, rng)
    cohort = np.empty(len(points), dtype=np.int32)
    numbers = itertools.count()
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
    axes = np.linalg.eigh(sum(block.T @ block for block in _dense_blocks(sample)))[1][:, -_MAX_DIMENSIONS:]
    return np.concatenate([block @ axes for block in _dense_blocks(tastes)])


def _dense_blocks(matrix: sparse.csr_array) -> Iterator[NDArray]:
    return (matrix[start : start + _USERS_A_BLOCK].toarray() for start in range(0, matrix.shape[0], _USERS_A_BLOCK))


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
