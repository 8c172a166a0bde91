"""Ids that are no user: the one that all signed-out visitors share, or a crawler's. They show by their rows."""

from collections.abc import Iterable

_MOST_CROWDS = 10
_FEWEST_PEOPLE = 5
# Far above is eight times the busiest person. Three times is enough for an id that is also a hundred times the mean.
_TIMES_THE_BUSIEST, _FEWER_TIMES_THE_BUSIEST, _TIMES_THE_MEAN = 8, 3, 100
BUSIEST_NEEDED = _MOST_CROWDS + _FEWEST_PEOPLE


def most_rows_of_a_person(row_counts: Iterable[int], *, mean: float, fewest_rows: int = 100) -> int | None:
    """Finds the busiest person's row count, from the busiest ids' counts and the mean of all.

    Returns None unless a few ids stand far above all the rest.
    """
    counts = sorted(row_counts, reverse=True)[:BUSIEST_NEEDED]
    for crowds in range(len(counts) - _FEWEST_PEOPLE, 0, -1):
        smallest, busiest_person = counts[crowds - 1], counts[crowds]
        times = _FEWER_TIMES_THE_BUSIEST if smallest >= _TIMES_THE_MEAN * mean else _TIMES_THE_BUSIEST
        if smallest >= max(fewest_rows, times * busiest_person):
            return busiest_person
    return None
