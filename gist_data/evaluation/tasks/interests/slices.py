"""Slices a run's score by what its histories hold, to show where a model fails."""

from collections import defaultdict
from statistics import fmean, median_low

import numpy as np

from gist_data.evaluation.results import Run
from gist_data.evaluation.task import Cell
from gist_data.evaluation.tasks.interests.metrics import Scores, groundedness
from gist_data.evaluation.tasks.interests.outcome import InterestsOutcome
from gist_data.evidence import EXPLICIT_POSITIVE, IMPLICIT_NEGATIVE

Scored = list[tuple[InterestsOutcome, Scores]]
_FEW_FOR_AN_INTEREST = 5
_SLICES = ("few items", "many items", "with negatives", "no negatives")


def score_by_length(run: Run, scored: Scored) -> dict[str, Cell]:
    """Returns the mean score in the shortest, middle and longest third of the board's histories."""
    lengths = np.array([outcome.events for outcome in run.outcomes])
    tops = np.unique(np.quantile(lengths, [1 / 3, 2 / 3, 1], method="lower"))
    slices: dict[str, Cell] = {}
    for low, high in zip([lengths.min(), *(tops[:-1] + 1)], tops, strict=True):
        values = [scores.score for outcome, scores in scored if low <= outcome.events <= high]
        slices[f"{low:,} to {high:,} events"] = fmean(values) if values else None
    return slices


def score_by_evidence(scored: Scored) -> dict[str, Cell]:
    """Histories with no interest are a slice of their own. Of the others, the half with fewer positives have few."""
    counted = [
        (outcome.signal_counts, scores.score)
        for outcome, scores in scored
        if outcome.signal_counts and not outcome.has_no_interest
    ]
    few = median_low(_positives(counts) for counts, _ in counted) if counted else 0
    values = defaultdict(list)
    for counts, score in counted:
        for name in ("explicit" if counts[EXPLICIT_POSITIVE] else "implicit only", *_slices_of(counts, few)):
            values[name].append(score)
    values["no interest"] = [scores.score for outcome, scores in scored if outcome.has_no_interest]
    return _means(values, ["explicit", "implicit only", *_SLICES, "no interest"])


def recall_by_evidence(outcomes: list[InterestsOutcome]) -> dict[str, Cell]:
    """Returns the share of true interests that were found. One is explicit if those positives alone support it."""
    values = defaultdict(list)
    for outcome in outcomes:
        grounded = groundedness(outcome.claims)
        for category in outcome.oracle:
            values["explicit" if category in outcome.explicit_oracle else "implicit"].append(grounded.get(category, 0))
        for category, counts in zip(outcome.oracle, outcome.oracle_counts, strict=False):  # an older run has none
            for name in _slices_of(counts, _FEW_FOR_AN_INTEREST):
                values[name].append(grounded.get(category, 0))
    return _means(values, ["explicit", "implicit", *_SLICES])


def _slices_of(counts: list[int], few: int) -> tuple[str, str]:
    return (
        "few items" if _positives(counts) <= few else "many items",
        "with negatives" if any(counts[IMPLICIT_NEGATIVE:]) else "no negatives",
    )


def _positives(counts: list[int]) -> int:
    return sum(counts[:IMPLICIT_NEGATIVE])


def _means(values: dict[str, list[float]], names: list[str]) -> dict[str, Cell]:
    return {name: fmean(values[name]) if values.get(name) else None for name in names}
