"""Guesses conditions on a rating and on how much was watched. Scales and units follow from the values."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gist_data.onboarding.guessing.sampling import Sample
from gist_data.sources.conditions import column_in_sql
from gist_data.sources.meaning.measures import FULL_COUNTERS, Measure, is_no_measure, measure_of
from gist_data.sources.meaning.names import is_context, words_of
from gist_data.sources.tables import VIEW
from gist_data.sources.values import read_column

_IN_A_SECOND = {
    r"\b(ms|milli\w*|msecs?)\b": 1_000,
    r"\b(us|micro\w*)\b": 1_000_000,
    r"\b(s|secs?|seconds)\b": 1,
    r"\b(mins?|minutes)\b": 1 / 60,
    r"\bhours\b": 1 / 3_600,
}
_LONGEST_SECONDS = 20_000  # few views last longer
_OF_MONEY_OR_AN_ID = r"price|amount|cost|paid|discount|id$|rank|index|page"
_MOST_COLUMNS_TRIED = 12
_FEWEST_VALUES = 20
_MOST_GRADES = 21
_VALUES_TO_TELL = 50
_USUAL_SCALES, _RARE_SCALES = (1, 5, 10), (3, 4, 7, 20)
# The cut-offs, as shares of the top grade and of the item's duration, and in seconds where that is not known.
_LIKED, _FAIR, _DISLIKED = 0.8, 0.6, 0.4
_FINISHED, _GIVEN_UP = 0.8, 0.2
_WATCHED_SECONDS, _SKIPPED_SECONDS = 20, 3
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Watching:
    column: str
    positive: str
    negative: str
    is_relative: bool  # to the item's duration; else the cut-off is a number of seconds
    too_long: str | None = None  # a condition for the rows whose watch time no view could have


def guess_rating(sample: Sample, to_do: list[str]) -> tuple[str, dict[str, str]] | None:
    """Finds a column of ratings, and returns it with a condition for each signal."""
    for column in _columns(sample, Measure.RATING):
        values = sample.profiles[column].numbers
        grades = set(values)
        is_graded = len(grades) <= _MOST_GRADES and all((2 * grade).is_integer() for grade in grades)
        is_set_by_hand = all(abs(grade - round(grade, 2)) < 1e-5 for grade in grades)  # a model writes more digits
        is_named_plainly = is_set_by_hand and re.search(r"rating|stars|overall", words_of(column))
        if (is_graded or is_named_plainly) and not sample.describes_the_item(column):
            return column, _by_rating(column, values, to_do)
    return None


def _by_rating(column: str, values: list[float], to_do: list[str]) -> dict[str, str]:
    name, grades = column_in_sql(column), sorted(set(values))
    if grades[0] < 0 < grades[-1] and abs(grades[0] + grades[-1]) <= 0.1 * grades[-1]:  # such as -1 and 1
        return {"explicit_negative": f"{name} < 0", "explicit_positive": f"{name} > 0"}
    below = ""
    if len(grades) > 2 and grades[-1] > 5 * grades[-2] > 0:  # such as 99 for "not rated"
        below = f" and {name} < {grades[-1]:g}"
        grades = grades[:-1]
    top: float = next((scale for scale in _USUAL_SCALES if grades[-1] <= scale), 100)
    if len(values) >= _VALUES_TO_TELL and grades[-1] in _RARE_SCALES and len(grades) >= grades[-1]:
        top = grades[-1]
    is_rated = ""
    # A few zeros are rather the bottom of the scale.
    if top > 1 and 100 * sum(value <= 0 for value in values) > len(values):
        is_rated = f"{name} > 0 and "
        to_do.append(f"A {column} of 0 or less is taken for 'not rated'. If it is a dislike, edit [signals].")
    elif grades[0] < 0:
        is_rated = f"{name} >= 0 and "
    conditions = {
        "explicit_negative": f"{is_rated}{name} <= {_DISLIKED * top:g}",
        "explicit_positive": f"{name} >= {_LIKED * top:g}{below}",
        "implicit_positive": f"{name} >= {_FAIR * top:g}{below}",
    }
    if any(_DISLIKED * top < grade < _FAIR * top for grade in grades):
        conditions["implicit_negative"] = f"{is_rated}{name} < {_FAIR * top:g}"
    return conditions


def guess_watching(sample: Sample, to_do: list[str]) -> Watching | None:
    watched, durations = _columns(sample, Measure.WATCHED), _columns(sample, Measure.DURATION)
    for column in _columns(sample, Measure.SHARE):
        high = _quantile(sample, column, 0.95)
        if not re.search(r"perc|pct|ratio|frac", words_of(column)) and high > 100:
            watched.append(column)  # a `progress` in seconds
            continue
        return _by_share(column, _whole_of(column, high))

    if not watched:
        # A duration that differs between an item's views is the view's, and so a watch time.
        watched = [column for column in durations if sample.varies_within_items(column)]
    if watched:
        duration = next((column for column in durations if column != watched[0]), None)
        return _by_watch_time(sample, watched[0], duration)
    if pair := _part_and_whole(sample):
        part, whole = pair
        to_do.append(f"By their values, '{part}' is taken for the time watched and '{whole}' for the duration.")
        return _by_watch_time(sample, part, whole)
    return _share_by_its_values(sample, to_do)


def _whole_of(column: str, high: float) -> int:
    """Guesses the value that a share has for a whole view, from its name and one of its high values."""
    for scale in (10_000, 1_000):
        if high > scale / 2:
            return scale
    is_in_percent = high > 10 or (high > 1.5 and re.search(r"perc|pct|%", column.lower()))
    return 100 if is_in_percent else 1


def _by_share(column: str, whole: int) -> Watching:
    name = column_in_sql(column)
    return Watching(column, f"{name} >= {_FINISHED * whole:g}", f"{name} < {_GIVEN_UP * whole:g}", is_relative=True)


def _by_watch_time(sample: Sample, column: str, duration: str | None) -> Watching:
    name = _number_in_sql(sample, column)
    second = _stated_unit(sample, column)  # in the column's units
    if duration:
        durations_second = _stated_unit(sample, duration)
        expected = second / durations_second if second and durations_second else 1
        factor = _factor(sample, column, duration, expected=expected)
        if not second:
            second = durations_second * factor if durations_second else _unit_by_size(sample, column)
        enough = f"{_FINISHED * factor:g} * {_number_in_sql(sample, duration)}"
    else:
        if not second:
            second = _unit_by_size(sample, column)
        enough = f"{_WATCHED_SECONDS * second:.10g}"
    a_day = _SECONDS_A_DAY * second
    has_too_long = any(a_day < value and value not in FULL_COUNTERS for value in sample.profiles[column].numbers)
    return Watching(
        column,
        f"{name} >= {enough}",
        f"{name} < {_SKIPPED_SECONDS * second:.10g}",
        is_relative=bool(duration),
        too_long=f"{name} > {a_day:.0f}" if has_too_long else None,
    )


def _unnamed_numbers(sample: Sample) -> list[str]:
    return [
        column
        for column, profile in sample.profiles.items()
        if profile.numbers and not (profile.is_flag or profile.holds_times or is_context(column))
    ][:_MOST_COLUMNS_TRIED]


def _piles_up_at_the_ends(shares: Sequence[float]) -> bool:
    """Whether the values look like shares watched.

    Most views are finished or given up early, while a model's scores spread out.
    """
    finished = sum(0.9 <= share <= 1.05 for share in shares)
    given_up = sum(share < _GIVEN_UP for share in shares)
    enough = len(shares) >= _FEWEST_VALUES and min(finished, 2 * given_up) >= 0.2 * len(shares)
    return enough and finished + given_up >= 0.6 * len(shares)


def _share_by_its_values(sample: Sample, to_do: list[str]) -> Watching | None:
    for column in _unnamed_numbers(sample):
        profile = sample.profiles[column]
        whole = profile.whole
        if not whole or measure_of(column) or is_no_measure(column):
            continue
        if _piles_up_at_the_ends([value / whole for value in profile.numbers]) and sample.varies_within_items(column):
            to_do.append(f"By its values, '{column}' is taken for the share watched.")
            return _by_share(column, whole)
    return None


def _part_and_whole(sample: Sample) -> tuple[str, str] | None:
    """Finds a column whose values run up to those of another, which is the same for all of an item's rows."""
    columns = [column for column in _unnamed_numbers(sample) if not re.search(_OF_MONEY_OR_AN_ID, words_of(column))]
    wholes = [column for column in columns if len(columns) > 1 and not sample.varies_within_items(column)]
    for whole, part in itertools.product(wholes, [column for column in columns if column not in wholes]):
        time, duration = (read_column(sample.table, column, ".").value for column in (part, whole))
        shares = sample.table.database.rows(
            f"select try_cast({time} as double) / try_cast({duration} as double) as share from {VIEW} "
            "where isfinite(share) limit 5000"
        )
        if _piles_up_at_the_ends([share for (share,) in shares]):
            return part, whole
    return None


def _columns(sample: Sample, measure: Measure) -> list[str]:
    return [
        column
        for column, profile in sample.profiles.items()
        if measure_of(column) is measure
        and profile.numbers
        and not profile.holds_times
        and (measure is Measure.RATING or (not profile.is_flag and profile.numbers[-1] > 0))
    ]


def _quantile(sample: Sample, column: str, share: float) -> float:
    """Takes a quantile of the column's values, leaving out those that are not positive or are a full counter."""
    values = [value for value in sample.profiles[column].numbers if 0 < value < 2**31 - 1] or [0]
    return values[int(share * (len(values) - 1) + 0.5)]


def _stated_unit(sample: Sample, column: str) -> float | None:
    """How many of its units make a second, if its name or its form says so and its values allow it."""
    if sample.table.types[column] == "INTERVAL" or ":" in sample.profiles[column].examples(1)[0]:
        return 1
    unit = next((units for pattern, units in _IN_A_SECOND.items() if re.search(pattern, words_of(column))), None)
    return unit if unit and 1 <= _quantile(sample, column, 0.9) / unit <= _LONGEST_SECONDS else None


def _unit_by_size(sample: Sample, column: str) -> float:
    """Guesses how many of the column's units make a second. It is 1, unless views would then last for many hours."""
    usual, high = _quantile(sample, column, 0.5), _quantile(sample, column, 0.9)
    for unit in (1, 1_000):
        if high / unit <= _LONGEST_SECONDS and usual / unit <= 5_000:
            return unit
    return 1_000_000


def _factor(sample: Sample, watched: str, duration: str, *, expected: float) -> float:
    """Finds how many units of the watch time make one of the duration.

    It goes by the longer views, which come near to the whole item.
    """
    time, whole = _amount_in_sql(sample, watched), _amount_in_sql(sample, duration)
    ratio = sample.table.database.value(
        f"select quantile_disc({time} / {whole}, 0.9) from {VIEW} where {whole} > 0 and {time} > 0"
    )
    if not ratio or 0.05 <= ratio / expected <= 20:
        return expected
    return min((1, 60, 1 / 60, 1e3, 1e-3, 6e4, 1e6, 1e-6), key=lambda factor: abs(math.log(ratio / factor)))


def _amount_in_sql(sample: Sample, column: str) -> str:
    """Returns SQL for the column as a number, even where the file holds it as text."""
    if sample.table.types[column] == "INTERVAL":
        return _number_in_sql(sample, column)
    return read_column(sample.table, column, ".").value


def _number_in_sql(sample: Sample, column: str) -> str:
    name = column_in_sql(column)
    return f"epoch({name})" if sample.table.types[column] == "INTERVAL" else name
