"""What `init` has found out, beside the settings that it writes."""

import datetime
from dataclasses import dataclass, field
from typing import Any

from gist_data.sources.meaning.unused import Unused

Settings = dict[str, Any]


@dataclass
class Draft:
    text: str = ""
    guesses: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)  # what the files leave open
    unused: list[Unused] = field(default_factory=list)
    # These say whether the log affords a guarantee.
    active_users: int = 0  # with enough events in the window to be members
    last_busy_day: datetime.date | None = None
    categories: int | None = None  # in the team's own column

    def first_of(self, columns: list[str], setting: str) -> str | None:
        """Chooses the first of the columns, and asks the team to check it if there are several."""
        if len(columns) > 1:
            self.to_do.append(f"{setting} could be any of: {', '.join(columns)}. The first is written: check it.")
        return next(iter(columns), None)
