"""How well an attack's scores tell those who were used from those who were not, with intervals."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from gist_data.audit.sides import FEWEST_USERS

FALSE_POSITIVES, CATCH_BOUND = 0.01, 0.03
_DRAWS = 4_000


@dataclass(frozen=True)
class Measurement:
    """`bound` is for the AUC, and `catch_bound` for `catch_rate`, the share caught at FALSE_POSITIVES."""

    bound: float
    catch_bound: float
    auc: float | None = None
    interval: list[float] = field(default_factory=lambda: [0.0, 1.0])
    catch_rate: float | None = None
    catch_interval: list[float] = field(default_factory=lambda: [0.0, 1.0])

    @property
    def catches_too_many(self) -> bool:
        """A small group may pass under a wider bound, but it fails at the same share as any other."""
        return self.catch_interval[0] > CATCH_BOUND

    @property
    def verdict(self) -> str:
        low, high = self.interval
        if low > self.bound or self.catches_too_many:
            return "fail"
        return "pass" if high < self.bound and self.catch_interval[1] < self.catch_bound else "inconclusive"

    @property
    def is_likely_to_pass(self) -> bool:
        """With more users to measure on."""
        return (self.auc or 0) < self.bound and (self.catch_rate or 0) < self.catch_bound


def measure(
    used: NDArray, unused: NDArray, bound: float, catch_bound: float = CATCH_BOUND, *, confidence: float = 0.95
) -> Measurement:
    if min(len(used), len(unused)) < FEWEST_USERS:
        return Measurement(bound, catch_bound)
    used, unused, tail = np.sort(used), np.sort(unused), (1 - confidence) / 2
    return Measurement(bound, catch_bound, *_auc(used, unused, tail), *_catch_rate(used, unused, tail))


def _auc(used: NDArray, unused: NDArray, tail: float) -> tuple[float, list[float]]:
    """With DeLong's interval."""
    beaten, beating = _shares_below(used, unused), _shares_below(unused, used)
    auc = float(beaten.mean())
    variance = beaten.var(ddof=1) / len(used) + beating.var(ddof=1) / len(unused)
    # DeLong's variance collapses in small samples with many ties, so it gets a floor: half of that under pure chance.
    variance = max(variance, (len(used) + len(unused) + 1) / (24 * len(used) * len(unused)))
    return auc, np.clip(auc + ndtri([tail, 1 - tail]) * np.sqrt(variance), 0, 1).tolist()


def _shares_below(scores: NDArray, others: NDArray) -> NDArray:
    """A tie counts half."""
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))


def _catch_rate(used: NDArray, unused: NDArray, tail: float) -> tuple[float, list[float]]:
    """The threshold is an unused user's score, so its true share of false positives is uncertain too.

    Where that share is above the one allowed, an attacker can accuse only a part of those above the threshold.
    """
    place = max(round(FALSE_POSITIVES * (len(unused) + 1)), 1)
    caught = np.count_nonzero(used > unused[-place])
    rng = np.random.default_rng(0)
    false_rates = rng.beta(place, len(unused) + 1 - place, _DRAWS)
    true_rates = rng.beta(caught + 0.5, len(used) - caught + 0.5, _DRAWS)
    rates = np.minimum(
        true_rates * FALSE_POSITIVES / false_rates, true_rates + np.maximum(FALSE_POSITIVES - false_rates, 0)
    )
    low, middle, high = np.quantile(rates, [tail, 0.5, 1 - tail]).tolist()
    return middle, [low, high]
