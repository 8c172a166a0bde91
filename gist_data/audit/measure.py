"""How well an attack's scores tell those who were used from the control, with intervals."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.audit.sides import FEWEST_USERS

FALSE_POSITIVES, CATCH_BOUND = 0.01, 0.03
_DRAWS = 4_000


@dataclass(frozen=True)
class Measurement:
    """`catch_rate` is the share caught at FALSE_POSITIVES, and `bound` is for the AUC. Intervals are 95%."""

    bound: float
    auc: float | None = None
    interval: list[float] = field(default_factory=lambda: [0.0, 1.0])
    catch_rate: float | None = None
    catch_interval: list[float] = field(default_factory=lambda: [0.0, 1.0])

    @property
    def catches_too_many(self) -> bool:
        return self.catch_interval[0] > CATCH_BOUND

    @property
    def verdict(self) -> str:
        low, high = self.interval
        return "fail" if low > self.bound or self.catches_too_many else "pass" if high < self.bound else "inconclusive"


def measure(used: NDArray, control: NDArray, bound: float) -> Measurement:
    if min(len(used), len(control)) < FEWEST_USERS:
        return Measurement(bound)
    return Measurement(bound, *_auc(used, control), *_catch_rate(used, control))


def rankdata(values: NDArray) -> NDArray:
    """From 1, with ties at their middle. SciPy's takes a second to import."""
    return pd.Series(values).rank().to_numpy()


def _auc(used: NDArray, control: NDArray) -> tuple[float, list[float]]:
    """With DeLong's interval."""
    ranks = rankdata(np.concatenate([used, control]))
    beaten = (ranks[: len(used)] - rankdata(used)) / len(control)
    beating = (ranks[len(used) :] - rankdata(control)) / len(used)
    auc = float(beaten.mean())
    variance = beaten.var(ddof=1) / len(used) + beating.var(ddof=1) / len(control)
    # DeLong's variance collapses in small samples with many ties, so it gets a floor: half of that under pure chance.
    variance = max(variance, (len(ranks) + 1) / (24 * len(used) * len(control)))
    return auc, np.clip(auc + 1.96 * np.sqrt(variance) * np.array([-1, 1]), 0, 1).tolist()


def _catch_rate(used: NDArray, control: NDArray) -> tuple[float, list[float]]:
    """The threshold is a control user's score, so its true share of false positives is uncertain too.

    Where that share is above the one allowed, an attacker can accuse only a part of those above the threshold.
    """
    place = max(round(FALSE_POSITIVES * (len(control) + 1)), 1)
    caught = np.count_nonzero(used > np.sort(control)[-place])
    rng = np.random.default_rng(0)
    false_rates = rng.beta(place, len(control) + 1 - place, _DRAWS)
    true_rates = rng.beta(caught + 0.5, len(used) - caught + 0.5, _DRAWS)
    rates = np.minimum(
        true_rates * FALSE_POSITIVES / false_rates, true_rates + np.maximum(FALSE_POSITIVES - false_rates, 0)
    )
    low, middle, high = np.quantile(rates, [0.025, 0.5, 0.975]).tolist()
    return middle, [low, high]
