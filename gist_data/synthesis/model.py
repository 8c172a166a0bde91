"""The fit: all that passes from measuring users to drawing histories. Every figure in it is noisy."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

MODEL_VERSION = 3  # raise it when a stored fit would no longer mean the same
LIKED, SHUNNED, STRAY = ROLES = range(3)  # what a category is to a user
OTHER = "other"  # the segment of users who have none, or one that is too small
DAY, HOUR, SESSION_BREAK = 86_400, 3_600, 1_800
GAP_EDGES = np.array([0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1_024, SESSION_BREAK + 1])
LIKES_GROUPS = np.array([0, 1, 2, 3, 4, 6])  # members are grouped by how many of these their likes reach
OWN_PAIR = 0.5  # the weight of a category paired with itself

Vector = list[float]
Matrix = list[Vector]


class NoisyItems(BaseModel):
    clipped_views: Matrix  # by period and item key: the sum of the users' clipped views
    sigma: float
    users: float
    eligible_users: float


class Histogram(BaseModel):
    """A histogram of whole numbers. A bin runs from its edge up to the next one."""

    edges: list[int]
    chances: Vector

    @property
    def mean(self) -> float:
        midpoints = (np.add(self.edges[:-1], self.edges[1:]) - 1) / 2
        return float(midpoints @ self.chances)

    def bins(self, values: NDArray) -> NDArray:
        return np.clip(np.searchsorted(self.edges, values, "right") - 1, 0, len(self.edges) - 2)

    def ranks(self, values: NDArray) -> NDArray:
        """Returns each value's rank between 0 and 1, taken at the middle of its bin."""
        return (np.cumsum(self.chances) - np.array(self.chances) / 2)[self.bins(values)]

    def quantiles(self, ranks: NDArray) -> NDArray:
        values = np.interp(ranks, np.cumsum([0, *self.chances]), self.edges)
        return np.minimum(values, self.edges[-1] - 1).astype(np.int64)


class Figure(BaseModel):
    """A mean over the members who have enough events for it."""

    mean: float
    sigma: float  # of the noise on the mean
    members: float


class NoisyWindow(BaseModel):
    traits: dict[str, Histogram]
    category_shares: Matrix  # by role and category
    signal_shares: list[Matrix]  # by group of likes, role and signal
    cohort_likes: Matrix  # by cohort and category: in proportion to the members who like it
    paired: list[int]  # the most liked categories, as positions
    pairs: Matrix  # of those, the mean over members of `pair_weights` where both are liked
    days: Vector
    hours: Vector
    gaps: Vector
    repeat_share: float


class NoisyTastes(BaseModel):
    members: float
    category_ids: list[int]
    cohort_members: Vector
    cohort_shares: Vector  # of the histories
    cohort_segments: list[str | None]
    windows: list[NoisyWindow]
    pairs_sigma: float  # the size of the noise on `pairs`, as a share of the members
    correlations: Matrix  # of the normal scores of all windows' traits, in order
    style_evenness: float  # the Dirichlet concentration of signal mixes
    persistence: float  # the share of likes that the next window keeps
    sequences: dict[str, Figure] = {}  # taste, order and drift, by the names in `measure/sequences.py`


def likes_group(likes: NDArray) -> NDArray:
    return np.searchsorted(LIKES_GROUPS, likes, "right") - 1


def pair_weights(likes: NDArray) -> NDArray:
    """Returns the weight that gives length 1 to a member's pairs of likes. A like alone counts OWN_PAIR as much."""
    return 1 / np.sqrt(np.maximum(likes * (likes - 1) / 2 + likes * OWN_PAIR**2, 1e-9))


def normalised(weights: NDArray, axis: int | None = None) -> NDArray:
    return weights / np.maximum(weights.sum(axis=axis, keepdims=True), 1e-300)
