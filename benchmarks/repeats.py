"""How often the gate's interval holds the true difference, with and without repeats. The scores are simulated."""

import math

import numpy as np

from benchmarks.common import print_table
from gist_data.evaluation.boards.verdict import Difference
from gist_data.evaluation.repeats import Repeats

HISTORIES, TRIALS, NOISE = 1_200, 2_000, 0.2


def trials(repeats: int, shift: float) -> list[str]:
    """Two equal models. Each answer has noise of its own, and each repeat may have a shift that all answers share."""
    rng, means, reaches = np.random.default_rng(0), [], []
    for _ in range(2 * TRIALS):
        scores = rng.normal(0, NOISE, (repeats, HISTORIES)) + rng.normal(0, shift, (repeats, 1))
        means.append(scores.mean(axis=0))
        reaches.append(Repeats([], scores).reach if repeats > 1 else 0)
    paired = Difference.of_each(np.subtract(means[::2], means[1::2]), list(map(str, range(HISTORIES))))
    found = [one.widened_by(math.hypot(*two)) for one, *two in zip(paired, reaches[::2], reaches[1::2], strict=True)]
    holds = np.mean([one.low <= 0 <= one.high for one in found])
    worse = np.mean([one.verdict(0) == "worse" for one in found])
    passes = np.mean([one.verdict(0) in ("better", "no_difference") for one in found])
    return [f"{np.median([one.high - one.mean for one in found]):.3f}", *(f"{x:.1%}" for x in (holds, worse, passes))]


if __name__ == "__main__":
    print_table(
        ("shift", "repeats", "half-width", "holds the truth", "worse", "passes"),
        ([shift, repeats, *trials(repeats, shift)] for shift in (0, 0.03) for repeats in (1, 2, 3, 5, 10)),
    )
