"""Which releases are due."""

import datetime
import itertools

from gist_data.engine.warehouse import MICROSECONDS_A_DAY
from gist_data.project.folders import Project
from gist_data.project.records import all_records, standing_records
from gist_data.project.request import Request
from gist_data.project.versions import released_versions
from gist_data.synthesis.windows import EPOCH, periods

_MOST_AT_ONCE = 62


def due_requests(project: Project, today: datetime.date) -> list[Request] | str:
    """Each window that has ended since the last released one, so that none overlap; or why there is none yet.

    Where windows are no span of the calendar, one release a month is due, of the log as it stands.
    """
    config, records, month = project.config, standing_records(project), f"{today.year}.{today.month}"
    taken = {*released_versions(project), *(record.version for record in all_records(project))}
    versions = (f"{month}.{patch}" for patch in itertools.count() if f"{month}.{patch}" not in taken)
    if config.window.align == "user" or not config.events.time:
        if this_months := [record.version for record in records if record.version.startswith(f"{month}.")]:
            return f"This month's release, {this_months[-1]}, is already published."
        return [Request(next(versions))]
    ends = [record.span[1] for record in records if record.window_start]
    if not ends:
        return [Request(next(versions))]
    start = EPOCH + datetime.timedelta(days=max(ends) // MICROSECONDS_A_DAY)
    span = datetime.timedelta(days=periods(config) * config.window.days)
    ended = min((today - start) // span, _MOST_AT_ONCE)
    if ended < 1:
        return f"Every window that has ended is already published. The one from {start} has not ended yet."
    return [Request(next(versions), start + index * span) for index in range(ended)]
