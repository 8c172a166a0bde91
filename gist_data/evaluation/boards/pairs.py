"""The paired differences between a board's rows."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gist_data.evaluation.boards.rows import Row, StoredRow
from gist_data.evaluation.intervals import paired_intervals
from gist_data.evaluation.repeats import widened
from gist_data.evaluation.stored.derived import Derived, key_of

_PAIRS_AT_ONCE = 50  # to bound memory

Figures = list[float]  # a pair's mean difference, and its interval's two ends


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    histories: int
    difference: float
    interval: list[float]
    can_be_told_apart: bool


def comparison_of(first: Row, second: Row) -> Comparison:
    shared = _shared_histories([first, second])
    scores = np.array([_scores_of(row, shared) for row in (first, second)])
    [figures] = _measured(scores, [(0, 1)], shared["cohort"].to_pylist())
    return _comparison(first, second, len(shared), figures)


def comparisons_of(rows: Sequence[StoredRow], derived: Derived) -> list[Comparison]:
    """Compares every pair on the histories that all rows have scored. Only the pairs that are new are measured."""
    if len(rows) < 2:
        return []
    shared = _shared_histories(rows)
    key = key_of("comparisons", rows[0].run.board_id, shared.to_pydict())
    kept: dict[str, Figures] = json.loads(derived.get(key) or "{}")
    pairs = itertools.combinations(range(len(rows)), 2)
    names = {(first, second): f"{rows[first].key} {rows[second].key}" for first, second in pairs}
    figures = {name: kept.get(name, []) for name in names.values()}
    if new_pairs := [pair for pair, name in names.items() if name not in kept]:
        scores = np.array([_scores_of(row, shared) for row in rows])
        for pair, measured in zip(new_pairs, _measured(scores, new_pairs, shared["cohort"].to_pylist()), strict=True):
            figures[names[pair]] = measured
    if figures != kept:
        derived.put(key, json.dumps(figures).encode(), is_of_real_users=rows[0].run.is_real)
    return [
        _comparison(rows[first], rows[second], len(shared), figures[name]) for (first, second), name in names.items()
    ]


def _shared_histories(rows: Sequence[Row]) -> pa.Table:
    """Returns the id and the cohort of each history that every row has scored."""
    shared = rows[0].marks.histories.select(["user_id", "cohort"])
    for row in rows:
        scores = row.marks.column_for("score", shared["user_id"])
        if scores.null_count:
            shared = shared.filter(pc.is_valid(scores))
    return shared


def _scores_of(row: Row, histories: pa.Table) -> NDArray:
    return row.marks.column_for("score", histories["user_id"]).to_numpy()


def _measured(scores: NDArray, pairs: list[tuple[int, int]], cohorts: list[str]) -> Iterator[Figures]:
    """`pairs` has positions in `scores`."""
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        firsts, seconds = np.array(pairs[start : start + _PAIRS_AT_ONCE]).T
        differences = scores[firsts] - scores[seconds]
        yield from np.column_stack([differences.mean(axis=1), paired_intervals(differences, cohorts)]).tolist()


def _comparison(first: Row, second: Row, histories: int, figures: Figures) -> Comparison:
    difference, *interval = figures
    low, high = widened(interval, difference, math.hypot(first.reach, second.reach), lowest=-1)
    return Comparison(first.label, second.label, histories, difference, [low, high], low > 0 or high < 0)
