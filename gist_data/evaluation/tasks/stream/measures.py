"""What a profiler's answers show of the planted topics."""

from collections.abc import Mapping, Sequence, Set
from statistics import fmean

from gist_data.evaluation.tasks.interests.metrics import harmonic_mean
from gist_data.evaluation.tasks.stream.steps import STARTS, TRICKLES, TURNS

STEPS_TO_PICK_UP, NEVER_PICKED_UP = "steps_to_pick_up", "never_picked_up"
STEPS_TO_DROP, NEVER_DROPPED = "steps_to_drop", "never_dropped"
CARRIED = "carried"
MEASURES = (STEPS_TO_PICK_UP, NEVER_PICKED_UP, STEPS_TO_DROP, NEVER_DROPPED, CARRIED)


def f1_of(categories: Sequence[int | None], truth: Set[int]) -> float:
    """As under `tags`, names of one category count once, and each that fits none is a miss of its own."""
    if not truth:
        return float(not categories)
    named = len(set(categories) - {None}) + categories.count(None)
    found = len(truth & set(categories))
    return harmonic_mean(found / max(named, 1), found / len(truth))


def measures_of(
    topics: Mapping[str, int], truth: Sequence[Set[int]], named: Sequence[Sequence[int | None]]
) -> dict[str, float]:
    """A topic that is never picked up or dropped counts with all the steps that were left."""
    measures: dict[str, float] = {}
    for kind, topic in topics.items():
        true_steps = [step for step, interests in enumerate(truth) if topic in interests]
        is_named = [topic in categories for categories in named]
        while_true = [is_named[step] for step in true_steps]
        if kind == STARTS:
            measures[STEPS_TO_PICK_UP] = [*while_true, True].index(True)
            measures[NEVER_PICKED_UP] = not any(while_true)
        elif kind == TRICKLES:
            measures[CARRIED] = fmean(while_true)
        elif kind == TURNS and any(is_named[: true_steps[-1] + 1]):  # what was never held cannot be dropped
            after = is_named[true_steps[-1] + 1 :]
            measures[STEPS_TO_DROP] = max((step for step, is_held in enumerate(after, start=1) if is_held), default=0)
            measures[NEVER_DROPPED] = after[-1]
    return {name: float(value) for name, value in measures.items()}
