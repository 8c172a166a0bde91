"""Has a task score stored runs, also those that asked each history several times."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

import numpy as np

from gist_data.evaluation.repeats import Repeats
from gist_data.evaluation.results import Outcome, Run, RunHeader
from gist_data.evaluation.task import Marks
from gist_data.evaluation.tasks import task_named

Value = TypeVar("Value")
Marker = Callable[[Run], Marks]
_SEPARATOR = "\0"  # between a history's id and its repeat


def marks_of(run: Run, pooled_marker: Marker | None = None) -> Marks:
    """Returns the task's marks for a run. A history's score is the mean of its repeats.

    The task scores each repeat as a history of its own, so its means and counts cover them all.
    """
    task = task_named(run.board["task"])
    if run.repeats == 1:
        return (pooled_marker or task.marks_of)(run)
    marks = _by_history(task.marks_of(_with_repeats_apart(run)), run.repeats)
    return dataclasses.replace(marks, tallies=task.marks_of(_first_repeat(run)).tallies)


def pooled_marker_of(headers: Sequence[RunHeader], runs: Iterable[Run]) -> Marker | None:
    """Returns what scores a board whose runs depend on each other. For any other board, `runs` is not read."""
    task = task_named(headers[0].board["task"])
    return task.pooled_marker(map(_first_repeat, runs)) if task.is_pooled(headers) else None


def _first_repeat(run: Run) -> Run:
    return _with_outcomes(run, [outcome for outcome in run.outcomes if not outcome.repeat])


def _with_outcomes(run: Run, outcomes: list[Outcome]) -> Run:
    return run.model_copy(update={"outcomes": outcomes})


def _with_repeats_apart(run: Run) -> Run:
    return _with_outcomes(
        run, [one.model_copy(update={"user_id": _key(one.user_id, one.repeat)}) for one in run.outcomes]
    )


def _key(user_id: str, repeat: int) -> str:
    return f"{user_id}{_SEPARATOR}{repeat}"


def _by_history(marks: Marks, count: int) -> Marks:
    scores = _grouped(marks.scores)
    whole = {user: repeated for user, repeated in scores.items() if len(repeated) == count}
    outcomes = _grouped({outcome.user_id: outcome for outcome in marks.outcomes})
    return dataclasses.replace(
        marks,
        outcomes=[_standing_for(repeated).model_copy(update={"user_id": user}) for user, repeated in outcomes.items()],
        scores={user: fmean(repeated) for user, repeated in scores.items()},
        parts={user: _mean_parts(repeated) for user, repeated in _grouped(marks.parts).items()},
        faults={
            name: {user: fmean(repeated) for user, repeated in _grouped(by_key).items()}
            for name, by_key in marks.faults.items()
        },
        repeats=Repeats(list(whole), np.array(list(whole.values())).T) if whole else None,
    )


def _grouped(by_key: Mapping[str, Value]) -> dict[str, list[Value]]:
    """Returns each history's values, in the order of its repeats."""
    by_history = defaultdict(list)
    for key, value in by_key.items():
        by_history[key.rpartition(_SEPARATOR)[0]].append(value)
    return by_history


def _standing_for(outcomes: list[Outcome]) -> Outcome:
    """A history counts as failed or unparsable if any of its repeats is."""
    worst_first = (outcome for status in ("error", "unparsable") for outcome in outcomes if outcome.status == status)
    return next(worst_first, outcomes[0])


def _mean_parts(parts: list[dict[str, float | None]]) -> dict[str, float | None]:
    values = {name: [value for part in parts if (value := part.get(name)) is not None] for name in parts[0]}
    return {name: fmean(known) if known else None for name, known in values.items()}
