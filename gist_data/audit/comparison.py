"""What every measure of fidelity has in common: its verdict, and its chart."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_REAL_SAMPLES = 20
_CHARTED_QUANTILES = [0.02, 0.95]
_CHART_EDGES = 8
_LOGARITHMIC_ABOVE = 40


def compare(
    control: NDArray,
    members: NDArray,
    histories: NDArray,
    distance: Callable[[NDArray, NDArray], float],
    rng: np.random.Generator,
    *,
    tolerance: float,
    is_beyond_chance: bool = True,
) -> dict[str, Any]:
    """Each array has a row for each owner. The histories' distance stands beside that of as many members.

    A measure warns when it passes both its tolerance and the 95th percentile of those real samples' distances.
    With `is_beyond_chance`, the tolerance counts from their mean.
    """
    size = min(len(histories), len(members))
    by_chance = [
        distance(members[rng.choice(len(members), size, replace=False)], control) for _ in range(_REAL_SAMPLES)
    ]
    usual = float(np.mean(by_chance))
    limit = max(tolerance + usual * is_beyond_chance, float(np.quantile(by_chance, 0.95)))
    found = distance(histories, control)
    return {"synthetic": found, "real_sample": usual, "limit": limit, "verdict": "pass" if found <= limit else "warn"}


def chart(title: str, labels: list[str], real: NDArray, synthetic: NDArray) -> dict[str, Any]:
    return {"title": title, "labels": labels, "real": real.tolist(), "synthetic": synthetic.tolist()}


def histogram(title: str, real: NDArray, synthetic: NDArray) -> dict[str, Any]:
    """The bins come from the histories, so that none of them marks a real outlier."""
    low, high = np.quantile(synthetic, _CHARTED_QUANTILES) + 1
    spacing = np.geomspace if high > _LOGARITHMIC_ABOVE else np.linspace
    tops = np.unique(np.round(spacing(low, high, _CHART_EDGES) - 1).astype(int))
    labels = [f"≤{tops[0]}"]
    for previous, top in pairwise(tops):
        labels.append(f"{previous + 1}–{top}" if previous + 1 < top else str(top))
    labels.append(f">{tops[-1]}")

    def shares(values: NDArray) -> NDArray:
        return np.bincount(np.searchsorted(tops, values), minlength=len(labels)) / len(values)

    return chart(title, labels, shares(real), shares(synthetic))
