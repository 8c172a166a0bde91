"""Which of a log's dated Hive partitions a window needs."""

import datetime
import re
from pathlib import PurePosixPath

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gist_data.sources.delimited import fold
from gist_data.sources.locate import File
from gist_data.sources.span import Span

_DATE_KEY = re.compile(r"(event|log|partition|p)?(dt|ds|date|day|month)")


def partition_days(file: File) -> tuple[datetime.date, datetime.date] | None:
    return days_of(dict(part.split("=", 1) for part in PurePosixPath(file.url).parent.parts if "=" in part))


def days_of(partition: dict[str, str]) -> tuple[datetime.date, datetime.date] | None:
    """Returns a partition's first day and the first day after it, or None if it has no date."""
    values = {fold(key): value for key, value in partition.items()}
    dates = (
        re.fullmatch(r"(\d{4})-?(\d\d)(?:-?(\d\d))?", value)
        for key, value in values.items()
        if _DATE_KEY.fullmatch(key)
    )
    date = next(filter(None, dates), None)
    year, month, day = date.groups() if date else map(values.get, ("year", "month", "day"))
    try:
        first = pd.Timestamp(int(year or ""), int(month or 1), int(day) if month and day else 1)
    except ValueError:
        return None
    if not month:
        length = pd.DateOffset(years=1)
    elif day:
        length = pd.DateOffset(days=1)
    else:
        length = pd.DateOffset(months=1)
    return first.date(), (first + length).date()


def is_needed(file: File, span: Span) -> bool:
    """Whether the file may hold events of the span.

    A later partition may hold events that arrived late, so it is left out only where its statistics say so.
    """
    days = partition_days(file)
    if days is None or (days[0] < span.end and span.start < days[1]):
        return True
    overlaps = _overlaps(file, span) if file.name.endswith(".parquet") else None
    if overlaps is None:
        return days[0] >= span.end
    return overlaps


def _overlaps(file: File, span: Span) -> bool | None:
    try:
        with file.open() as stream:
            metadata = pq.read_metadata(stream)
    except (pa.ArrowException, OSError):
        return False  # it may be in the middle of being written
    bounds = span.bounds(metadata.schema.to_arrow_schema())
    if not bounds:
        return None
    field, low, high = bounds
    index = [metadata.schema.column(n).path for n in range(metadata.num_columns)].index(field.name)
    ranges = [metadata.row_group(n).column(index).statistics for n in range(metadata.num_row_groups)]
    if not all(group and group.has_min_max for group in ranges):
        return None
    kind = type(low)  # dates and times compare as their ISO text
    return any(kind(group.min) < high and kind(group.max) >= low for group in ranges)  # type: ignore[operator]
