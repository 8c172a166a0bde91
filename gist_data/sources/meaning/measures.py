"""The columns that measure a view: a share watched, a time watched, the item's duration, and a rating."""

import re
from enum import Enum, auto

from gist_data.config.sources import Signals
from gist_data.sources.meaning.names import words_of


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
_NAME = r'("[^"]+"|\b[^\W\d]\w*)'
_HIGHEST_GRADE = 10
_NO_MEASURE = (
    r"\b(score|prob\w*|pred\w*|rank\w*|position|index|weight|age|count|price|amount|revenue|quantity|volume|battery|"
    r"year|month|week|day|hour|minute|width|height|size|lat\w*|lon\w*|bitrate|speed|number|seq\w*|order|row|step|"
    r"unnamed|column 1|session|uuid|key|ip|url|category|genre|title)\b|id$"
)
FULL_COUNTERS = tuple(2**bits - 1 for bits in (31, 32, 63))


def measure_of(column: str) -> Measure | None:
    """Guesses what a column measures from its name. The values must still bear that out."""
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
    if is_watching and (has_a_unit or re.search(rf"time|{_LENGTH}|watched|listened|dwell|position|playhead", words)):
        return Measure.WATCHED
    if re.match(r"(time|seconds|ms) on\b", words):
        return Measure.WATCHED
    if re.search(r"\b(position|progress|offset|current time)\b", words) and has_a_unit:
        return Measure.WATCHED
    return Measure.DURATION if re.search(_LENGTH, words) and "session" not in words else None


def is_no_measure(column: str) -> bool:
    """Whether its name says that it is an id, a model's output, or a number about something else than the view."""
    words = words_of(column.rpartition(".")[2])
    return column.startswith("_") or bool(re.search(f"{_NO_MEASURE}|{_OF_A_MODEL}", words))


def measures_in(signals: Signals) -> dict[str, Measure]:
    """Infers what columns measure from how the implicit signals use them. The names are in lower case."""
    positive, negative = (signals.implicit_positive or "").lower(), (signals.implicit_negative or "").lower()
    found: dict[str, Measure] = {}
    for pattern in (
        rf"{_NAME} */ *{_NAME}",
        rf"{_NAME} *[<>]=? *[\d.]+ *\* *{_NAME}",
        rf"{_NAME} *[<>]=? *{_NAME} *\*",
    ):
        for watched, duration in re.findall(pattern, f"{positive} ; {negative}"):
            found |= {watched.strip('"'): Measure.WATCHED, duration.strip('"'): Measure.DURATION}
    for name, enough in re.findall(rf"{_NAME} *>=? *(\d+)", positive):
        if int(enough) > _HIGHEST_GRADE and re.search(rf"{re.escape(name)} *<", negative):
            found[name.strip('"')] = Measure.WATCHED
    explicit = f"{signals.explicit_positive} {signals.explicit_negative}".lower()
    return {name: measure for name, measure in found.items() if not re.search(rf"\b{re.escape(name)}\b", explicit)}


def is_impossible(measure: Measure | None, value: str) -> str | None:
    """SQL that holds where a number is a counter's overflow or a filler, and so no measurement."""
    if measure in (None, Measure.RATING):
        return None
    too_low = f"{value} <= 0" if measure is Measure.DURATION else f"{value} < 0"
    is_a_filler = f"{value}::double in {FULL_COUNTERS} or not isfinite({value}::double)"
    # Nearly every value passes the first test, which costs a fraction of the others. NaN counts as the largest number.
    return f"if({value} > 0 and {value} < {min(FULL_COUNTERS)}, false, {too_low} or {is_a_filler})"
