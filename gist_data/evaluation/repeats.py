"""What a model's repeats say of how much it differs from itself."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray
from scipy.special import fdtrc, stdtrit

_SURE_SHIFT = 0.01  # the level of the F test


@dataclass(frozen=True, eq=False)
class Repeats:
    """Noise that falls on each history alone is in the histories' mean scores, and so in any interval over them.

    A shift of a whole repeat, as when a router changes provider, is not. `reach` is what that adds.
    """

    histories: list[str]
    scores: NDArray  # a row for each repeat, and a column for each history

    @cached_property
    def reach(self) -> float:
        """Returns half of a 95% interval for the mean shift, or 0 unless a two-way analysis of variance finds one."""
        repeats, histories = self.scores.shape
        if histories < 2:
            return 0.0
        means = self.scores.mean(axis=1)
        residuals = self.scores - means[:, None] - self.scores.mean(axis=0) + means.mean()
        degrees = (repeats - 1) * (histories - 1)
        between, within = histories * means.var(ddof=1), (residuals**2).sum() / degrees
        if between < 1e-12 or fdtrc(repeats - 1, degrees, between / max(within, 1e-12)) > _SURE_SHIFT:
            return 0.0
        return float(stdtrit(repeats - 1, 0.975) * math.sqrt(max(between - within, 0) / histories / repeats))

    @property
    def document(self) -> dict[str, Any]:
        return {
            "count": len(self.scores),
            "scores": self.scores.mean(axis=1).tolist(),
            "spread": float(self.scores.mean(axis=1).std(ddof=1).round(9)),
            "history_spread": math.sqrt(self.scores.var(axis=0, ddof=1).mean().round(9)),
            "changed_histories": float((self.scores.max(axis=0) - self.scores.min(axis=0) > 1e-9).mean()),
            "reach": self.reach,
        }


def widened(interval: list[float], mean: float, reach: float, *, lowest: float) -> list[float]:
    """Returns the interval with an independent error of that reach added to each side."""
    if not reach:
        return interval
    low, high = mean - math.hypot(mean - interval[0], reach), mean + math.hypot(interval[1] - mean, reach)
    return [min(max(low, lowest), interval[0]), max(min(high, 1), interval[1])]
