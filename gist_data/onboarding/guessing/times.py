"""Guesses which column says when an event happened, and not when it was loaded, or its user or item was made."""

import math
import re
from dataclasses import dataclass

from gist_data.errors import GistError
from gist_data.onboarding.guessing.sampling import Sample
from gist_data.sources.meaning.measures import measure_of
from gist_data.sources.meaning.names import words_of
from gist_data.sources.tables import VIEW
from gist_data.sources.times import read_times

_PLAIN_NAME = r"ts|date ?time|((event|interaction|view|impression) )?(ts|time( ?stamp)?)( (ms|us))?"
_OF_A_LOADER = r"extract|load|ingest|sync|\betl|insert|export|batch|process|snapshot|partition|dump|import"
_OF_A_THING = r"user|account|sign ?up|regist|birth|join|publish|upload|release|expir"
_OF_A_LATER_STEP = r"receiv|sent|updat|modif|server|\bend|stop|finish"
_SLOT_US, _SLOTS_A_DAY = 600 * 10**6, 144
_ROWS_TO_TELL = 25
_TIMES_COARSER = 3


@dataclass(frozen=True, order=True)
class _Rank:
    """The lowest is the likeliest."""

    is_of_something_else: bool
    is_coarse: bool  # a loader stamps whole batches alike
    is_a_later_step: bool
    has_another_name: bool


@dataclass(frozen=True)
class _Spread:
    slots: int  # of ten minutes, in which its times lie
    slots_of_the_day: int  # a nightly load has few
    median_us: float


def guess_time(sample: Sample, to_do: list[str]) -> str | None:
    names = {column: words_of(column.rpartition(".")[2]) for column in sample.profiles}
    columns = [
        column
        for column, profile in sample.profiles.items()
        if profile.filled_share > 0.5
        and (profile.holds_dates or (profile.holds_times and not re.search(r"id$|key$|phone", names[column])))
    ]
    if not columns:
        # Reading one of these as a time fails, with a message that says what to set.
        named = (column for column in names if re.fullmatch(rf"{_PLAIN_NAME}|date|day|when", names[column]))
        return next((column for column in named if not measure_of(column)), None)

    spreads = {column: _spread(sample, column) for column in columns}
    slots = {column: spread.slots for column, spread in spreads.items()}
    ranks = {}
    for column in columns:
        is_named_otherwise = bool(re.search(f"{_OF_A_LOADER}|{_OF_A_THING}", words_of(column)))
        is_constant = sample.describes_the_user(column) or sample.describes_the_item(column)
        if _all_agree(sample, slots[column]) or (is_named_otherwise and (is_constant or column.startswith("_"))):
            continue
        ranks[column] = _Rank(
            is_of_something_else=is_named_otherwise or is_constant,
            is_coarse=_is_coarse(spreads[column], list(spreads.values())),
            is_a_later_step=bool(re.search(_OF_A_LATER_STEP, names[column])),
            has_another_name=not re.fullmatch(_PLAIN_NAME, names[column]),
        )
    if not ranks:
        to_do.append(
            f"The times in {', '.join(columns)} seem to be a loader's, a user's or an item's, so none is used. If one "
            "says when an event happened, name it in events.time."
        )
        return None
    best = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    best.sort(key=lambda column: spreads[column].median_us)  # an event is stored after it happens
    if len(best) > 1 or ranks[best[0]].is_of_something_else:
        to_do.append(f"events.time could be any of: {', '.join(best)}. The first is written: check it.")
    return best[0]


def _is_coarse(spread: _Spread, spreads: list[_Spread]) -> bool:
    """Whether a column's times fall into far fewer slots than another column's do."""
    most_slots = max(other.slots for other in spreads)
    most_slots_of_the_day = max(other.slots_of_the_day for other in spreads)
    return (
        _TIMES_COARSER * spread.slots < most_slots or _TIMES_COARSER * spread.slots_of_the_day < most_slots_of_the_day
    )


def _spread(sample: Sample, column: str) -> _Spread:
    """Measures how widely the column's times spread. If they cannot be read yet, its values are counted instead."""
    try:
        times = read_times(sample.table, column, time_format=None, zone="UTC", decimal=None)
    except GistError:
        count = len(sample.profiles[column].counts)
        return _Spread(count, min(count, _SLOTS_A_DAY), math.inf)
    [found] = sample.table.database.rows(
        f"""
        select count(distinct slot), count(distinct slot % {_SLOTS_A_DAY}), coalesce(median(time_us), 'inf') from (
            select {times.microseconds} as time_us, (time_us - min(time_us) over ()) // {_SLOT_US} as slot from {VIEW}
        )
        """
    )
    return _Spread(*found)


def _all_agree(sample: Sample, slots: int) -> bool:
    return slots == 1 and next(iter(sample.profiles.values())).rows >= _ROWS_TO_TELL
