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
    """Its first day, and the first after it."""
    values = {fold(key): value for key, value in partition.items()}
    dates = (
        re.fullmatch(r"(\d{4})-?(\d\d)(?:-?(\d\d))?", value)
        for key, value in values.items()
        if _DATE_KEY.fullmatch(key)
    )
    date = next(filter(None, dates), None)
    year, month, day = date.groups() if date else map(values.get, ("year", "month", "day"))
    try:
        first = pd.Timestamp(int(year or ""), int(month or 1), int((month and day) or 1))
    except ValueError:
        return None
    return first.date(), (first + pd.DateOffset(**{"years" if not month else "days" if day else "months": 1})).date()


def is_needed(file: File, span: Span) -> bool:
    """A later partition may hold events that arrived late, so it is left out only where its statistics say so."""
    days = partition_days(file)
    if days is None or (days[0] < span.end and span.start < days[1]):
        return True
    overlaps = _overlaps(file, span) if file.name.endswith(".parquet") else None
    return days[0] >= span.end if overlaps is None else overlaps


def _overlaps(file: File, span: Span) -> bool | None:
    try:
        with file.open() as stream:
            metadata = pq.read_metadata(stream)
    except (pa.ArrowException, OSError):
        return False  # it may be in the middle of being written
    if not (bounds := span.bounds(metadata.schema.to_arrow_schema())):
        return None
    field, low, high = bounds
    index = [metadata.schema.column(n).path for n in range(metadata.num_columns)].index(field.name)
    ranges = [metadata.row_group(n).column(index).statistics for n in range(metadata.num_row_groups)]
    if not all(own and own.has_min_max for own in ranges):
        return None
    kind = type(low)  # dates and times compare as their ISO text
    return any(kind(own.min) < high and kind(own.max) >= low for own in ranges)  # type: ignore[operator]
