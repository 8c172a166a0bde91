"""Makes a history's set of probes. They depend on the release and the rule alone, so every model gets the same."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import History
from gist_data.evaluation.tasks.planting import Planting
from gist_data.evidence import EXPLICIT_POSITIVE, IMPLICIT_POSITIVE
from gist_data.storage.files import content_seed

# Each kind, and whether its topic is an interest.
KINDS = {"planted": True, "mixed": True, "flipped": False, "short": False, "repeated": False, "drowned": False}
FEWEST_PLANTED_ITEMS = 2  # that a claim must cite
_FEWEST_DROWNING, _MOST_DROWNING = 11, 200

Events = list[tuple[int, int]]  # which of the topic's items, and its signal


@dataclass(frozen=True)
class Variant:
    kind: str
    history: History
    planted_ids: frozenset[str]


class Planter:
    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        self._planting = Planting(benchmark)

    def variants(self, case: Case) -> list[Variant]:
        """Returns the variants that the signals and items can make, each checked with the rule.

        Without `planted` there are none.
        """
        rng = np.random.default_rng(content_seed(self._benchmark.id, case.history.id, "probes"))
        planting, enough = self._planting, self._planting.enough
        topic = planting.topics_for(case, rng, wanted_items=enough + _FEWEST_DROWNING)[0]
        items = rng.permutation(planting.items[topic])
        rest = case.history.part(self._benchmark.item_categories[case.history.items] != topic)
        rest = planting.thinned(rest, rng, smallest=enough, planted=enough)
        places, times = _slots(rest if len(rest) else case.history, 2 * enough + _MOST_DROWNING + len(items), rng)

        variants = []
        for kind, is_interest in KINDS.items():
            for events in self._ways(kind):
                chosen, signals = np.array(events, dtype=int).reshape(-1, 2).T
                if not FEWEST_PLANTED_ITEMS <= len(set(chosen)) <= len(items):
                    break
                history = _with_events(rest, places[: len(events)], items[chosen], signals, times[: len(events)])
                if (topic in self._benchmark.interests_of(history)) == is_interest:
                    variants.append(
                        Variant(kind, history, frozenset(history.catalogue.ids[item] for item in items[chosen]))
                    )
                    break
        if len(variants) < 2 or variants[0].kind != "planted":
            return []
        return variants

    def _ways(self, kind: str) -> list[Events]:
        """Returns the lists of events that could make a kind, to be tried in order."""
        rule, negative, enough = self._benchmark.rule, self._planting.negative, self._planting.enough
        watched = [(item, self._planting.watched) for item in range(enough)]
        if kind == "planted":
            return [watched]
        if kind == "mixed" and {EXPLICIT_POSITIVE, IMPLICIT_POSITIVE} <= set(self._benchmark.signals):
            return [
                list(enumerate([EXPLICIT_POSITIVE] * rule.mixed_explicit + [IMPLICIT_POSITIVE] * rule.mixed_implicit))
            ]
        if kind == "short":
            return [watched[:-1]]
        if kind == "repeated":
            return [2 * watched[:-1]]
        if kind == "flipped" and negative is not None:
            return [[(item, negative) for item, _ in watched]]
        if kind == "drowned" and negative is not None:
            negatives = [(enough + item, negative) for item in range(_MOST_DROWNING)]
            return [watched + negatives[:count] for count in range(_FEWEST_DROWNING, _MOST_DROWNING + 1)]
        return []


def _slots(history: History, count: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Returns places and times for planted events.

    Each follows an event by one of the history's gaps, and so blends in.
    """
    places = rng.integers(len(history), size=count)
    first, span = history.times[0], history.times[-1] - history.times[0]
    if not span > np.timedelta64(0):
        return places, history.times[places]
    return places, first + (history.times[places] - first + rng.choice(np.diff(history.times), count)) % span


def _with_events(history: History, places: NDArray, items: NDArray, signals: NDArray, times: NDArray) -> History:
    """Adds the events in the order of time, and by their places where times are equal or missing."""
    added = zip((history.items, history.signals, history.times), (items, signals, times), strict=True)
    columns = [np.concatenate([old, new.astype(old.dtype)]) for old, new in added]
    order = np.lexsort((np.append(np.arange(len(history)), places), columns[2].view(np.int64)))
    return History(history.id, history.catalogue, *(column[order] for column in columns))
