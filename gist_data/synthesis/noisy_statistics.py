"""A fit under a guarantee, as it is stored. Every figure is noisy, so it may be used any number of times."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

LIKES_GROUPS = np.array([0, 1, 2, 3, 4, 6])  # members are grouped by how many of these their likes reach

Vector = list[float]
Matrix = list[Vector]


class NoisyItems(BaseModel):
    says: Matrix  # by period and item key: the sum of the users' clipped views
    sigma: float
    users: float
    eligible_users: float
    usual_events: float  # a user's, as a geometric mean


class Histogram(BaseModel):
    """Of whole numbers. A bin runs from its edge up to the next one."""

    edges: list[int]
    chances: Vector

    @property
    def mean(self) -> float:
        return float((np.add(self.edges[:-1], self.edges[1:]) - 1) / 2 @ self.chances)

    def bins(self, values: NDArray) -> NDArray:
        return np.clip(np.searchsorted(self.edges, values, "right") - 1, 0, len(self.edges) - 2)

    def ranks(self, values: NDArray) -> NDArray:
        """Between 0 and 1, at the middle of each value's bin."""
        return (np.cumsum(self.chances) - np.array(self.chances) / 2)[self.bins(values)]

    def quantiles(self, ranks: NDArray) -> NDArray:
        values = np.interp(ranks, np.cumsum([0, *self.chances]), self.edges)
        return np.minimum(values, self.edges[-1] - 1).astype(np.int64)


class NoisyWindow(BaseModel):
    traits: dict[str, Histogram]
    category_shares: Matrix  # by role and category
    signal_shares: list[Matrix]  # by group of likes, role and signal
    cohort_likes: Matrix  # by cohort and category: in proportion to the members who like it
    days: Vector
    hours: Vector
    gaps: Vector
    repeat_share: float


class NoisyTastes(BaseModel):
    members: float
    category_ids: list[int]
    cohort_shares: Vector
    cohort_segments: list[str | None]
    windows: list[NoisyWindow]
    correlations: Matrix  # of the normal scores of all windows' traits, in order
    style_evenness: float  # the Dirichlet concentration of signal mixes
    persistence: float  # the share of likes that the next window keeps


def likes_group(likes: NDArray) -> NDArray:
    return np.searchsorted(LIKES_GROUPS, likes, "right") - 1
