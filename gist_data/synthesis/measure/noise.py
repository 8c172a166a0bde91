"""Sums over users, with Gaussian noise, within a budget."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.display.progress import track
from gist_data.synthesis.measure.accounting import gaussian, sigma_of
from gist_data.synthesis.viewers import UNIT

SENSITIVITY = UNIT + 1.0  # the 1 covers floating-point error in scaling a user's vector
_CELLS_A_CALL = 200_000


class Noise(ABC):
    """Each call spends a share of `rho`, and none may pass what is left."""

    def __init__(self, rho: float) -> None:
        self.rho, self.spent = rho, 0.0

    def sigma(self, share: float) -> float:
        return sigma_of(share * self.rho) * (1 + 1e-6)  # so that rounding never overspends

    def sum(self, by_user: sparse.csr_array | NDArray, share: float) -> NDArray:
        """The noisy sum of one row a user. A row that is longer than 1 is scaled down to that."""
        return self.add_to(clipped_sum(by_user), share)

    def add_to(self, sums: NDArray, share: float) -> NDArray:
        """`sums` are whole numbers of 1 / UNIT, and one user moves them by a length of UNIT at most."""
        self.spent += 1 / (2 * self.sigma(share) ** 2)
        if self.spent > self.rho:
            raise RuntimeError("The queries' shares add up to more than the budget.")
        return self._blurred(sums, SENSITIVITY * self.sigma(share)) / UNIT

    @abstractmethod
    def _blurred(self, sums: NDArray, scale: float) -> NDArray: ...


class FreshNoise(Noise):
    """OpenDP's, for a guarantee. It takes no seed."""

    def _blurred(self, sums: NDArray, scale: float) -> NDArray:
        starts = range(0, len(sums), _CELLS_A_CALL)
        blocks = (np.array(sums[start : start + _CELLS_A_CALL], dtype=np.int64) for start in starts)
        return np.concatenate([*track(map(gaussian(scale), blocks), total=len(starts), label="Adding noise")])


class SeededNoise(Noise):
    """It can be repeated. Seed it from everything that is measured: noise that survived a change would show it."""

    def __init__(self, rho: float, rng: np.random.Generator) -> None:
        super().__init__(rho)
        self._rng = rng

    def _blurred(self, sums: NDArray, scale: float) -> NDArray:
        return sums + self._rng.normal(0, scale, len(sums))


def clipped_sum(by_user: sparse.csr_array | NDArray) -> NDArray:
    rows = sparse.csr_array(by_user, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    scale = UNIT / np.maximum(np.sqrt(rows.power(2).sum(axis=1)), 1)
    whole = np.trunc(rows.data * np.repeat(scale, np.diff(rows.indptr))).astype(np.int64)
    sums = np.zeros(rows.shape[1], dtype=np.int64)
    np.add.at(sums, rows.indices, whole)
    return sums
