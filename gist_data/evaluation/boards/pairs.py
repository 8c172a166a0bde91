"""The paired differences between a board's rows."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from gist_data.evaluation.boards.rows import Row
from gist_data.evaluation.intervals import paired_intervals
from gist_data.evaluation.repeats import widened


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    histories: int
    difference: float
    interval: list[float]
    can_be_told_apart: bool


def comparisons_of(rows: list[Row]) -> list[Comparison]:
    if len(rows) < 2:
        return []
    shared = [user for user in rows[0].marks.scores if all(user in row.marks.scores for row in rows)]
    scores = np.array([[row.marks.scores[user] for user in shared] for row in rows])
    firsts, seconds = np.triu_indices(len(rows), k=1)
    differences = scores[firsts] - scores[seconds]
    intervals = paired_intervals(differences, [rows[0].outcomes[user].cohort for user in shared])
    comparisons = []
    for (first, second), difference, interval in zip(
        itertools.combinations(rows, 2), differences.mean(axis=1).tolist(), intervals.tolist(), strict=True
    ):
        low, high = widened(interval, difference, math.hypot(first.reach, second.reach), lowest=-1)
        comparisons.append(
            Comparison(first.label, second.label, len(shared), difference, [low, high], low > 0 or high < 0)
        )
    return comparisons
