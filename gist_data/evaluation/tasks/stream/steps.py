"""Cuts a history into steps, and plants topics in it. Both depend on the release and the rule alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.history import History
from gist_data.evaluation.tasks.planting import Planting
from gist_data.evidence import SIGNALS, UNASSIGNED
from gist_data.storage.files import content_seed

STEPS = 8
STARTS, TRICKLES, TURNS = KINDS = ("starts", "trickles", "turns")
_STARTING_STEP = 3  # steps count from 0 here
_LIKED_STEPS, _SKIPPED_STEPS, _DISLIKED_STEPS = (0, 1), (2, 3, 4), (5, 6, 7)  # of `turns`
_USUAL_SKIPS, _MOST_SKIPS = 20, 200
_LONGEST_PAUSE = np.timedelta64(60, "s")  # before a planted event

Plan = list[tuple[int, int]]  # the step and the signal of each of a topic's planted items


@dataclass(frozen=True, eq=False)
class SteppedHistory(History):
    ends: tuple[int, ...]  # how many events there have been by the end of each step

    def step(self, number: int) -> History:
        return self.part(slice(self.ends[number - 1] if number else 0, self.ends[number]))


@dataclass(frozen=True)
class Stream:
    history: SteppedHistory
    topics: dict[str, int]  # the planted category, by kind
    truth: list[frozenset[int]]  # the interests after each step


class StreamMaker:
    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        self._planting = planting = Planting(benchmark)
        enough, watched = planting.enough, planting.watched
        later_steps = list(range(_STARTING_STEP + 1, STEPS))
        # `starts` has support at once, and `turns` only from both of its steps.
        steps = {
            STARTS: [_STARTING_STEP] * enough + later_steps * max(enough - 1, 1),
            TRICKLES: list(range(STEPS)),
            TURNS: [_LIKED_STEPS[item % 2] for item in range(enough + 1)],
        }
        self._likes = {kind: [(step, watched) for step in steps[kind]] for kind in KINDS}

    def stream(self, case: Case) -> Stream:
        """A kind that the signals or the items cannot make is left out."""
        planting, benchmark = self._planting, self._benchmark
        rng = np.random.default_rng(content_seed(benchmark.id, case.history.id, "stream"))
        topics = self._topics(case, rng)
        rest = case.history.part(~np.isin(benchmark.item_categories[case.history.items], list(topics.values())))
        rest = planting.thinned(
            rest, rng, smallest=len(self._likes[TURNS]), planted=sum(len(self._likes[kind]) for kind in topics)
        )
        plans = {kind: self._likes[kind] for kind in topics}
        if TURNS in topics:
            plans[TURNS] = plans[TURNS] + self._skips(rest, plans, len(planting.items[topics[TURNS]]))
        planted = [
            (item, *event)
            for kind, plan in plans.items()
            for item, event in zip(rng.permutation(planting.items[topics[kind]]).tolist(), plan, strict=False)
        ]
        history = _stepped(rest, np.array(planted, dtype=int).reshape(-1, 3), case.history.times[0], rng)
        truth = truth_of(history, benchmark)
        return Stream(
            history, {kind: topic for kind, topic in topics.items() if _is_as_meant(kind, topic, truth)}, truth
        )

    def _topics(self, case: Case, rng: np.random.Generator) -> dict[str, int]:
        """`turns` chooses first, since it needs the most items. No topic is one of the history's own interests."""
        planting = self._planting
        fewest_items = {kind: len(self._likes[kind]) for kind in (TURNS, STARTS, TRICKLES)}
        free = planting.topics_for(case, rng, wanted_items=fewest_items[TURNS] + _USUAL_SKIPS)
        fewest_items[TURNS] += len(self._likes[TURNS]) + 1  # the rule wants more skips than likes
        if planting.negative is None:
            del fewest_items[TURNS]
        topics: dict[str, int] = {}
        for kind, fewest in fewest_items.items():
            taken = {*case.oracle, *topics.values()}
            fitting = (topic for topic in free if topic not in taken and len(planting.items[topic]) >= fewest)
            if (topic := next(fitting, None)) is not None:
                topics[kind] = topic
        return topics

    def _skips(self, rest: History, plans: dict[str, Plan], items: int) -> Plan:
        """Returns the fewest skips that make `turns` disliked in time, and as many again, as far as its items allow.

        Without the further ones, a reader who misreads a single skip would never have cause to drop it.
        """
        planting, likes = self._planting, len(plans[TURNS])
        assert planting.negative is not None
        others = _counts_by_step(rest.items, rest.signals, _even_steps(len(rest)), np.zeros(len(rest), int), 1)[:, 0]
        planted_steps = [step for plan in plans.values() for step, _ in plan]
        others[:, planting.watched] += np.bincount(planted_steps, minlength=STEPS).cumsum()
        most = min(items - likes, _MOST_SKIPS)
        counts = np.zeros((most, 1, len(SIGNALS)), dtype=int)
        counts[:, 0, planting.negative] = np.arange(1, most + 1)
        totals = others[_SKIPPED_STEPS[-1] :] + counts
        counts[:, 0, planting.watched] = likes
        is_enough = self._benchmark.rule.is_disliked(counts, totals).all(axis=1)
        skips = int(is_enough.argmax()) + 1 if is_enough.any() else most
        steps = [*np.resize(_SKIPPED_STEPS, skips), *np.resize(_DISLIKED_STEPS, skips)][:most]
        return [(int(step), planting.negative) for step in steps]


def truth_of(history: SteppedHistory, benchmark: Benchmark) -> list[frozenset[int]]:
    """Returns the categories that all events so far support by the evidence rule, after each step."""
    categories, groups = np.unique(benchmark.item_categories[history.items], return_inverse=True)
    steps = np.searchsorted(history.ends, np.arange(len(history)), side="right")
    counts = _counts_by_step(history.items, history.signals, steps, groups, len(categories))
    is_interest = benchmark.rule.is_interest(counts, counts.sum(axis=1, keepdims=True))
    return [frozenset(categories[row].tolist()) - {UNASSIGNED} for row in is_interest]


def _counts_by_step(items: NDArray, signals: NDArray, steps: NDArray, groups: NDArray, group_count: int) -> NDArray:
    """Returns the distinct items so far, by step, group and signal."""
    firsts = np.unique(items.astype(np.int64) * len(SIGNALS) + signals, return_index=True)[1]
    counts = np.zeros((STEPS, group_count, len(SIGNALS)), dtype=int)
    np.add.at(counts, (steps[firsts], groups[firsts], signals[firsts]), 1)
    return counts.cumsum(axis=0)


def _even_steps(events: int) -> NDArray:
    return np.arange(events) * STEPS // max(events, 1)


def _stepped(own: History, planted: NDArray, first_time: np.datetime64, rng: np.random.Generator) -> SteppedHistory:
    """Each planted event follows one of its step's own events shortly. `planted` has rows of item, step and signal."""
    own_steps, (items, steps, signals) = _even_steps(len(own)), planted.T
    first, after_last = np.searchsorted(own_steps, steps), np.searchsorted(own_steps, steps, side="right")
    follows = np.where(first < after_last, rng.integers(first, np.maximum(after_last, first + 1)), first - 1).clip(0)
    lag = rng.random(len(planted))
    own_times = own.times if len(own) else np.array([first_time])
    pauses = np.minimum(np.append(np.diff(own_times), np.timedelta64(0, "s")), _LONGEST_PAUSE)
    times = (own_times[follows] + (pauses[follows] * lag).astype("timedelta64[s]")).astype(own_times.dtype)
    all_steps = np.append(own_steps, steps)
    order = np.lexsort((np.append(np.arange(len(own)), follows + lag), all_steps))
    return SteppedHistory(
        own.id,
        own.catalogue,
        np.append(own.items, items.astype(own.items.dtype))[order],
        np.append(own.signals, signals.astype(own.signals.dtype))[order],
        np.maximum.accumulate(np.append(own.times, times)[order]),
        tuple(np.bincount(all_steps, minlength=STEPS).cumsum().tolist()),
    )


def _is_as_meant(kind: str, topic: int, truth: list[frozenset[int]]) -> bool:
    """By the rule, the topic must become an interest once and stay one, and `turns` must then end for good."""
    is_interest = [False, *(topic in interests for interests in truth)]
    return int(np.count_nonzero(np.diff(is_interest))) == (2 if kind == TURNS else 1)
