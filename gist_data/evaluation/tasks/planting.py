"""What the tasks share that plant a topic in a history: which topic, with which items and signals, and the room."""

import numpy as np

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import History
from gist_data.evidence import EXPLICIT_NEGATIVE, EXPLICIT_POSITIVE, IMPLICIT_NEGATIVE, IMPLICIT_POSITIVE

_MOST_POSITIVES = 40
_SURE_SHARE = 0.45


class Planting:
    """`enough` items with the signal `watched` give a topic support. `negative` is None where the data has none."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        rule, signals = benchmark.rule, benchmark.signals
        has_views = IMPLICIT_POSITIVE in signals
        self.watched = IMPLICIT_POSITIVE if has_views else EXPLICIT_POSITIVE
        self.enough = rule.implicit_positives if has_views else rule.explicit_positives
        self.negative = next((signal for signal in (IMPLICIT_NEGATIVE, EXPLICIT_NEGATIVE) if signal in signals), None)
        # Where a release did not keep to sure labels, each category's most typical items stand in.
        share = 1 if benchmark.has_only_sure_labels else _SURE_SHARE
        self.items = {
            topic: np.sort(items[: max(round(share * len(items)), self.enough)])
            for topic, items in benchmark.members.items()
        }

    def topics_for(self, case: Case, rng: np.random.Generator, *, wanted_items: int) -> list[int]:
        """Returns all topics, and first those with enough items that lie farthest from what the history holds."""
        parents = self._benchmark.category_parents
        seen = set(self._benchmark.item_categories[case.history.items].tolist())
        liked_families = {parents.get(category) or category for category in case.oracle}
        seen_families = {parents.get(category) or category for category in seen}

        def drawbacks(topic: int) -> tuple[bool, ...]:
            family, size = parents.get(topic) or topic, len(self.items[topic])
            return (
                size < self.enough,
                family in liked_families,
                size < wanted_items,
                family in seen_families,
                topic in seen,
            )

        return sorted(rng.permutation(list(self.items)).tolist(), key=drawbacks)

    def thinned(self, history: History, rng: np.random.Generator, *, smallest: int, planted: int) -> History:
        """Items go at random, negative ones too, until a topic with `smallest` positives would clear the rule's floor.

        `planted` counts the positives that will be added.
        """
        floor = self._benchmark.rule.floor
        room = min(_MOST_POSITIVES, int(smallest / floor + 1e-9) - planted) if floor else _MOST_POSITIVES
        items, flags = history.signal_flags()
        order = rng.permutation(len(items))
        is_kept = np.cumsum(flags[order][:, [EXPLICIT_POSITIVE, IMPLICIT_POSITIVE]].sum(axis=1)) <= room
        return history.part(np.isin(history.items, items[order][is_kept]))
