"""What the gate concludes from the differences in score on the same histories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.intervals import COHORTS_TO_TELL_APART, paired_intervals, standard_errors
from gist_data.evaluation.repeats import widened

DEFAULT_DROP = 0.05  # what a sample must rule out where no margin is given
_UNSEEN_COHORTS = 3  # so many in as large a sample may fail, though none did in this one: the rule of three
_ERRORS_TO_PASS = 1.96 + 1.96  # the interval's reach, and as much again for the luck of an equal model
_ERRORS_TO_DETECT = 2.8  # for 80% power
_ASSUMED_SPREAD = 0.3  # of a history's difference, where too few cohorts show it


@dataclass(frozen=True)
class Difference:
    """New minus base. Its interval is never so narrow as to rule out failures that the sample is too small to meet."""

    mean: float
    low: float
    high: float
    standard_error: float
    histories: int
    cohorts: int

    @classmethod
    def of_each(cls, differences: NDArray, cohorts: Sequence[str]) -> list[Self]:
        """Returns one `Difference` for each row of `differences`, which has a column for each history."""
        count, means = len(set(cohorts)), differences.mean(axis=1)
        lows, highs = paired_intervals(differences, cohorts).T
        lows = np.minimum(lows, np.maximum(means - _UNSEEN_COHORTS / count, -1))
        errors = standard_errors(differences, cohorts)
        if count < COHORTS_TO_TELL_APART:
            lows, highs = np.minimum(lows, -1), np.maximum(highs, 1)
            errors = np.maximum(errors, _ASSUMED_SPREAD / math.sqrt(count))
        rows = np.column_stack([means, lows, highs, errors]).tolist()
        return [cls(mean, low, high, error, len(cohorts), count) for mean, low, high, error in rows]

    def widened_by(self, reach: float) -> Self:
        """`reach` is what shifts between whole repeats add. More histories would not narrow that."""
        low, high = widened([self.low, self.high], self.mean, reach, lowest=-1)
        return replace(self, low=low, high=high)

    def verdict(self, margin: float) -> str:
        if self.high < 0 and self.mean < -margin:
            return "worse"
        if self.low < -(margin or DEFAULT_DROP):
            return "inconclusive"
        if self.low > 0 and self.mean > margin:
            return "better"
        return "no_difference"

    @property
    def detectable(self) -> float:
        """Returns the drop that this sample finds four times in five."""
        return min(max(_ERRORS_TO_DETECT * self.standard_error, _UNSEEN_COHORTS / self.cohorts), 1)

    def histories_needed(self, margin: float) -> int:
        """Returns how many histories an equal model needs to pass.

        Where there are that many already, it is how many would tell this difference from the margin.
        """
        drop = margin or DEFAULT_DROP
        growth = max(self._growth_to_show(drop), COHORTS_TO_TELL_APART / self.cohorts)
        if growth <= 1:
            growth = self._growth_to_show(max(abs(self.mean + drop), drop / 10))
        return math.ceil(self.histories * max(growth, 1.25))

    def _growth_to_show(self, distance: float) -> float:
        return max(
            (_ERRORS_TO_PASS * self.standard_error / distance) ** 2, (_UNSEEN_COHORTS + 1) / distance / self.cohorts
        )
