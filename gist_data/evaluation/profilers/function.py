"""A user's own function as the profiler."""

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from gist_data.display.progress import track
from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.history import Event, History
from gist_data.llm.text import encodable

Read = TypeVar("Read")
_LONGEST_MESSAGE = 300


def call_for_each(
    function: Callable[[list[Event]], Any], histories: Sequence[History], read: Callable[[Any], Read], label: str
) -> list[Read | RequestFailedError]:
    """What `read` makes of each result. An exception costs its history, also one that a generator raises late."""

    def call(history: History) -> Read | RequestFailedError:
        try:
            return read(function(history.events()))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = traceback.format_exception_only(error)[-1].strip()[:_LONGEST_MESSAGE]
            return RequestFailedError(encodable(f"{cause} ({Path(place.filename).name}, line {place.lineno})"))

    return list(map(call, track(histories, total=len(histories), label=label)))
