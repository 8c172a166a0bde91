"""Lays out scores over releases as a chart. Places are percentages, so that it fits any width with legible text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gist_data.monitoring.points import is_baseline

_COLOURS = 6  # as many as the page's style has
_MOST_LABELS = 6  # of versions, which is as many as a phone has room for
_SPREAD = 0.3  # of the room between two releases, over which the lines are set apart
_TICK_STEPS = (0.02, 0.05, 0.1, 0.2)
_MOST_TICKS = 6

Entries = Sequence[Mapping[str, Any]]  # a line's points, as in the trend's document


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    low: float
    high: float
    entry: Mapping[str, Any]
    verdict: str | None
    joins: "Dot | None"  # the dot before it, unless the line breaks here


@dataclass(frozen=True)
class Line:
    name: str
    style: str
    dots: list[Dot]


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    ticks: list[tuple[float, float]]  # each one's place and score
    labels: list[tuple[float, str]]  # each one's place and version
    breaks: list[float]


def chart_of(lines: Mapping[str, Entries], versions: Sequence[str]) -> Chart:
    bounds = [bound for entries in lines.values() for entry in entries for bound in entry["score_interval"]]
    scores = _ticks(min(bounds), max(bounds))
    room = 100 / len(versions)
    places = {version: room * (index + 0.5) for index, version in enumerate(versions)}

    def height(score: float) -> float:
        return 100 * (scores[-1] - score) / (scores[-1] - scores[0])

    drawn, breaks = [], set()
    for index, (name, entries) in enumerate(lines.items()):
        offset = _SPREAD * min(room, 10) * ((index + 0.5) / len(lines) - 0.5)
        dots: list[Dot] = []
        for entry in entries:
            verdict = entry["change"] and entry["change"]["verdict"]
            joins = dots[-1] if dots else None
            if verdict == "not_comparable":
                joins = None
                breaks.add(places[entry["version"]] - room / 2)
            low, high = map(height, entry["score_interval"])
            dots.append(
                Dot(places[entry["version"]] + offset, height(entry["score"]), low, high, entry, verdict, joins)
            )
        colour = f"colour{index % _COLOURS}"
        drawn.append(Line(name, f"baseline {colour}" if is_baseline(name) else colour, dots))
    labelled = versions[:: -math.ceil(len(versions) / _MOST_LABELS)]
    ticks = [(height(score), score) for score in scores]
    return Chart(drawn, ticks, [(places[version], version) for version in labelled], sorted(breaks))


def _ticks(lowest: float, highest: float) -> list[float]:
    step = next((step for step in _TICK_STEPS if highest - lowest <= step * (_MOST_TICKS - 1)), _TICK_STEPS[-1])
    last = max(math.ceil(highest / step), 1)
    first = min(math.floor(lowest / step), last - 1)
    return [step * number for number in range(first, last + 1)]
