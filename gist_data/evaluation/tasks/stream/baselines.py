"""Three ways to keep a profile, with no LLM. They see item texts and the categories' names, and never the labels."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from gist_data.evaluation.data.history import Catalogue, Event
from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.text.embeddings import unit

COUNTS, FORGETS, NEVER_LETS_GO = BASELINES = ("baseline/counts", "baseline/forgets", "baseline/never-lets-go")
_REFINEMENTS = 3

Counts = dict[str, list[int]]  # by topic, in the order of the signals
Update = Callable[..., tuple[object, list[str]]]


class Baselines:
    """They share one guess of each item's topic, so they differ only in what they remember."""

    def __init__(self, catalogue: Catalogue, names: Sequence[str], rule: EvidenceRule) -> None:
        self._catalogue = catalogue
        self._names = names
        self._rule = rule

    def named(self, name: str) -> Update:
        updates: dict[str, Update] = {COUNTS: self.counts, FORGETS: self.forgets, NEVER_LETS_GO: self.never_lets_go}
        return updates[name]

    def counts(self, state: Counts | None, events: list[Event]) -> tuple[Counts, list[str]]:
        counts = state or {}
        for item_id, signal in dict.fromkeys((event.item_id, event.signal) for event in events):
            counts.setdefault(self._topics[item_id], [0] * len(SIGNALS))[SIGNALS.index(signal)] += 1
        table = np.array(list(counts.values()), dtype=int).reshape(-1, len(SIGNALS))
        is_interest = self._rule.is_interest(table, table.sum(axis=0))
        return counts, [topic for topic, is_one in zip(counts, is_interest, strict=True) if is_one]

    def forgets(self, state: None, events: list[Event]) -> tuple[None, list[str]]:
        return None, self.counts(None, events)[1]

    def never_lets_go(
        self, state: tuple[list[str], Counts] | None, events: list[Event]
    ) -> tuple[tuple[list[str], Counts], list[str]]:
        named, counts = state or ([], {})
        counts, interests = self.counts(counts, events)
        named = list(dict.fromkeys([*named, *interests]))
        return (named, counts), named

    @cached_property
    def _topics(self) -> dict[str, str]:
        """Each item goes to the nearest name, and each name moves towards the items that it got."""
        catalogue = self._catalogue
        directions = catalogue.directions
        centres = anchors = catalogue.direction_of(catalogue.embedder.embed(self._names))
        reference = directions[catalogue.reference]
        for _ in range(_REFINEMENTS):
            sums = np.zeros_like(anchors)
            np.add.at(sums, (reference @ centres.T).argmax(axis=1), reference)
            centres = unit(anchors + unit(sums))
        nearest = (directions @ centres.T).argmax(axis=1)
        return dict(zip(catalogue.ids, (self._names[index] for index in nearest), strict=True))
