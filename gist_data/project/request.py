"""What a build is asked for, besides its config."""

import datetime
from dataclasses import dataclass

from gist_data.errors import GistError


@dataclass(frozen=True)
class Request:
    version: str | None = None
    window_start: datetime.date | None = None
    send_real_histories: bool = False


def parse_window_start(given: datetime.date | str | None) -> datetime.date | None:
    if not given:
        return None
    try:
        return datetime.date.fromisoformat(str(given).partition(" ")[0])
    except ValueError:
        raise GistError(f"window_start is a date, such as 2026-11-01, and not '{given}'.") from None
