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
_MOST_COLUMNS_TRIED, _FEWEST_VALUES = 12, 20
_MOST_GRADES, _VALUES_TO_TELL = 21, 50


@dataclass(frozen=True)
class Watching:
    column: str
    positive: str
    negative: str
    is_relative: bool  # to the item's duration; else the cut-off is a number of seconds
    too_long: str | None = None  # a condition for the rows whose watch time no view could have


def guess_rating(sample: Sample, to_do: list[str]) -> tuple[str, dict[str, str]] | None:
    """The column, and a condition for each signal."""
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
        below, grades = f" and {name} < {grades[-1]:g}", grades[:-1]
    top: float = next((scale for scale in (1, 5, 10) if grades[-1] <= scale), 100)
    if len(values) >= _VALUES_TO_TELL and grades[-1] in (3, 4, 7, 20) and len(grades) >= grades[-1]:
        top = grades[-1]
    is_rated = ""
    # A few zeros are rather the bottom of the scale.
    if top > 1 and 100 * sum(value <= 0 for value in values) > len(values):
        is_rated = f"{name} > 0 and "
        to_do.append(f"A {column} of 0 or less is taken for 'not rated'. If it is a dislike, edit [signals].")
    elif grades[0] < 0:
        is_rated = f"{name} >= 0 and "
    conditions = {
        "explicit_negative": f"{is_rated}{name} <= {0.4 * top:g}",
        "explicit_positive": f"{name} >= {0.8 * top:g}{below}",
        "implicit_positive": f"{name} >= {0.6 * top:g}{below}",
    }
    if any(0.4 * top < grade < 0.6 * top for grade in grades):
        conditions["implicit_negative"] = f"{is_rated}{name} < {0.6 * top:g}"
    return conditions


def guess_watching(sample: Sample, to_do: list[str]) -> Watching | None:
    watched, durations = _columns(sample, Measure.WATCHED), _columns(sample, Measure.DURATION)
    for column in _columns(sample, Measure.SHARE):
        high = _quantile(sample, column, 0.95)
        if not re.search(r"perc|pct|ratio|frac", words_of(column)) and high > 100:
            watched.append(column)  # a `progress` in seconds
            continue
        is_in_percent = high > 10 or (high > 1.5 and re.search(r"perc|pct|%", column.lower()))
        whole = next((scale for scale in (10_000, 1_000) if high > scale / 2), 100 if is_in_percent else 1)
        name = column_in_sql(column)
        return Watching(column, f"{name} >= {0.8 * whole:g}", f"{name} < {0.2 * whole:g}", is_relative=True)

    watched += [column for column in durations if sample.varies_within_items(column) and not watched][:1]
    if not watched and (pair := _part_and_whole(sample)):
        to_do.append(f"By their values, '{pair[0]}' is taken for the time watched and '{pair[1]}' for the duration.")
        watched, durations = [pair[0]], [pair[1]]
    if not watched:
        return _share_by_its_values(sample, to_do)
    column, name = watched[0], _number_in_sql(sample, watched[0])
    second = _stated_unit(sample, column)
    if duration := next((own for own in durations if own != column), None):
        stated = _stated_unit(sample, duration)
        factor = _factor(sample, column, duration, expected=second / stated if second and stated else 1)
        second = second or (stated and stated * factor) or _unit_by_size(sample, column)
        enough = f"{0.8 * factor:g} * {_number_in_sql(sample, duration)}"
    else:
        second = second or _unit_by_size(sample, column)
        enough = f"{20 * second:.10g}"
    a_day = 86_400 * second
    has_too_long = any(a_day < value and value not in FULL_COUNTERS for value in sample.profiles[column].numbers)
    return Watching(
        column,
        f"{name} >= {enough}",
        f"{name} < {3 * second:.10g}",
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
    """Most views are finished or given up early, while a model's scores spread."""
    finished, given_up = sum(0.9 <= own <= 1.05 for own in shares), sum(own < 0.2 for own in shares)
    enough = len(shares) >= _FEWEST_VALUES and min(finished, 2 * given_up) >= 0.2 * len(shares)
    return enough and finished + given_up >= 0.6 * len(shares)


def _share_by_its_values(sample: Sample, to_do: list[str]) -> Watching | None:
    for column in _unnamed_numbers(sample):
        profile, name = sample.profiles[column], column_in_sql(column)
        if not (whole := profile.whole) or measure_of(column) or is_no_measure(column):
            continue
        if _piles_up_at_the_ends([value / whole for value in profile.numbers]) and sample.varies_within_items(column):
            to_do.append(f"By its values, '{column}' is taken for the share watched.")
            return Watching(column, f"{name} >= {0.8 * whole:g}", f"{name} < {0.2 * whole:g}", is_relative=True)
    return None


def _part_and_whole(sample: Sample) -> tuple[str, str] | None:
    """A column that is the same for all of an item's rows, and another that runs up to it."""
    columns = [own for own in _unnamed_numbers(sample) if not re.search(_OF_MONEY_OR_AN_ID, words_of(own))]
    wholes = [own for own in columns if len(columns) > 1 and not sample.varies_within_items(own)]
    for whole, part in itertools.product(wholes, [own for own in columns if own not in wholes]):
        time, duration = (read_column(sample.table, own, ".").value for own in (part, whole))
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
    """Of the values that measure something."""
    values = [value for value in sample.profiles[column].numbers if 0 < value < 2**31 - 1] or [0]
    return values[int(share * (len(values) - 1) + 0.5)]


def _stated_unit(sample: Sample, column: str) -> float | None:
    """How many of its units make a second, if its name or its form says so and its values allow it."""
    if sample.table.types[column] == "INTERVAL" or ":" in sample.profiles[column].examples(1)[0]:
        return 1
    unit = next((own for pattern, own in _IN_A_SECOND.items() if re.search(pattern, words_of(column))), None)
    return unit if unit and 1 <= _quantile(sample, column, 0.9) / unit <= _LONGEST_SECONDS else None


def _unit_by_size(sample: Sample, column: str) -> float:
    """Seconds, unless views would then last for many hours."""
    usual, high = _quantile(sample, column, 0.5), _quantile(sample, column, 0.9)
    return next((unit for unit in (1, 1_000) if high / unit <= _LONGEST_SECONDS and usual / unit <= 5_000), 1_000_000)


def _factor(sample: Sample, watched: str, duration: str, *, expected: float) -> float:
    """How many units of the watch time make one of the duration. The longer views come near to the whole item."""
    time, whole = (
        _number_in_sql(sample, own)
        if sample.table.types[own] == "INTERVAL"
        else read_column(sample.table, own, ".").value
        for own in (watched, duration)
    )
    ratio = sample.table.database.value(
        f"select quantile_disc({time} / {whole}, 0.9) from {VIEW} where {whole} > 0 and {time} > 0"
    )
    if not ratio or 0.05 <= ratio / expected <= 20:
        return expected
    return min((1, 60, 1 / 60, 1e3, 1e-3, 6e4, 1e6, 1e-6), key=lambda factor: abs(math.log(ratio / factor)))


def _number_in_sql(sample: Sample, column: str) -> str:
    name = column_in_sql(column)
    return f"epoch({name})" if sample.table.types[column] == "INTERVAL" else name
