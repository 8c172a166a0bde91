"""Ids that are no user: the one that all signed-out visitors share, or a crawler's. They show by their rows."""

from collections.abc import Iterable

_MOST_CROWDS = 10
_FEWEST_ROWS, _FEWEST_PEOPLE, _TIMES_THE_BUSIEST_PERSON = 100, 5, 8
BUSIEST_NEEDED = _MOST_CROWDS + _FEWEST_PEOPLE


def most_rows_of_a_person(row_counts: Iterable[int]) -> int | None:
    """From the busiest ids' counts. None unless a few of them stand far above all the rest."""
    counts = sorted(row_counts, reverse=True)[:BUSIEST_NEEDED]
    for crowds in range(len(counts) - _FEWEST_PEOPLE, 0, -1):
        if counts[crowds - 1] >= max(_FEWEST_ROWS, _TIMES_THE_BUSIEST_PERSON * counts[crowds]):
            return counts[crowds]
    return None
