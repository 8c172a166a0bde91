"""The columns that measure a view: a share watched, a time watched, the item's duration, and a rating."""

import re
from enum import Enum, auto

from gist_data.sources.meanings import words_of


class Measure(Enum):
    SHARE = auto()
    WATCHED = auto()
    DURATION = auto()
    RATING = auto()


_WATCHING = r"\b(watch|play|view|dwell|read|listen|stay|engage|spent|elapsed|consum|seen|stream)"
_UNIT = r"\b(ms|millis\w*|msecs?|us|micros\w*|s|secs?|seconds|mins?|minutes|hours)\b"
_LENGTH = r"dur\b|duration|length|\blen\b|runtime"
_SHARE = r"percent|\bpct\b|\bperc\b|ratio\b|fraction|\bfrac\b|proportion|portion|\bdepth\b"
_OF_A_MODEL = r"\b(pred|prob|rank|model|expect|estimat|avg|average|mean|imdb|content rating|age\b|buffer|load|ads?\b)"
_FULL_COUNTERS = ", ".join(str(2**bits - 1) for bits in (31, 32, 63))


def measure_of(column: str) -> Measure | None:
    """By its name, which the values must still bear out."""
    words = words_of(column.rpartition(".")[2].replace("%", " percent "))
    is_watching = bool(re.search(_WATCHING, words))
    if re.search(_OF_A_MODEL, words) or re.search(r"\b(id|at|date|timestamp|count|speed|playback rate)$", words):
        return None
    if re.search(r"\b(rating|stars|overall)\b|^((user|review|my) )?(score|rate|vote|grade)$", words):
        return Measure.RATING
    if re.search(rf"{_SHARE}|\b(rate|share)\b", words) and (
        is_watching or re.search(r"complet|progress|scroll", words)
    ):
        return Measure.SHARE
    if re.fullmatch(rf"(video |play |playback |watch )?(completion|progress)|{_SHARE}", words):
        return Measure.SHARE
    has_a_unit = bool(re.search(_UNIT, words))
    if is_watching and (has_a_unit or re.search(rf"time|{_LENGTH}|watched|position|playhead", words)):
        return Measure.WATCHED
    if re.search(r"\b(position|progress|offset|current time)\b", words) and has_a_unit:
        return Measure.WATCHED
    return Measure.DURATION if re.search(_LENGTH, words) and "session" not in words else None


def is_impossible(measure: Measure | None, value: str) -> str | None:
    """SQL that holds where a number is a counter's overflow or a filler, and so no measurement."""
    if measure in (None, Measure.RATING):
        return None
    too_low = f"{value} <= 0" if measure is Measure.DURATION else f"{value} < 0"
    return f"({too_low} or {value}::double in ({_FULL_COUNTERS}) or not isfinite({value}::double))"
