"""The part of a log that a window needs."""

import datetime
from dataclasses import dataclass

import pyarrow as pa

from gist_data.sources.delimited import fold

_A_SECOND = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}


@dataclass(frozen=True)
class Span:
    """The days that a build needs, with one more at each end for time zones. `end` is the first that it does not."""

    column: str
    time_format: str | None
    start: datetime.date
    end: datetime.date

    @property
    def window_end_us(self) -> int:
        """The first moment after the window, without the day that was added."""
        return _since_1970(self.end - datetime.timedelta(days=1), "microseconds")

    def bounds(self, schema: pa.Schema) -> tuple[pa.Field, str | int, str | int] | None:
        """Returns the time column, its lowest value in the span and its first past it.

        Returns None if the column is missing, or its type cannot be compared with days.
        """
        field = next((field for field in schema if fold(field.name) == fold(self.column)), None)
        if field is None:
            return None
        if pa.types.is_timestamp(field.type) or pa.types.is_date(field.type):
            return field, str(self.start), str(self.end)
        if pa.types.is_integer(field.type) and self.time_format in _A_SECOND:
            unit = str(self.time_format)
            return field, _since_1970(self.start, unit), _since_1970(self.end, unit)
        return None


def _since_1970(day: datetime.date, unit: str) -> int:
    return (day - datetime.date(1970, 1, 1)).days * 86_400 * _A_SECOND[unit]
