"""What a profiler is shown of a history, and how a prompt lays it out."""

import numpy as np
from numpy.typing import NDArray

from gist_data.evaluation.data.history import History
from gist_data.evidence import SIGNALS
from gist_data.storage.files import content_seed

_SESSION_BREAK = np.timedelta64(30, "m")
_MEANINGS = ("chose to endorse it", "stayed with it", "passed over it", "rejected it")


def signals_in_words(signals: list[int]) -> str:
    return "Signals: " + "; ".join(f"{SIGNALS[signal]} means the user {_MEANINGS[signal]}" for signal in signals) + "."


def history_lines(history: History, *, with_times: bool = False) -> str:
    """With times, a line in brackets opens each session. That costs far fewer tokens than a time on every event."""
    parts = history.catalogue.prompt_parts
    lines = [
        f"{parts[item][0]} | {SIGNALS[signal]} | {parts[item][1]}"
        for item, signal in zip(history.items.tolist(), history.signals.tolist(), strict=True)
    ]
    if with_times and len(history):
        minutes = history.times.astype("datetime64[m]")
        opens_session = np.append(True, np.diff(minutes) > _SESSION_BREAK) & ~np.isnat(minutes)
        for index in np.flatnonzero(opens_session):
            lines[index] = f"[{str(minutes[index]).replace('T', ' ')}]\n{lines[index]}"
    return "\n".join(lines)


def chunks(history: History, size: int) -> list[History]:
    return [history.part(slice(start, start + size)) for start in range(0, len(history), size)]


def capped(history: History, item_categories: NDArray, *, max_events: int | None, keep: str) -> History:
    """Keeps at most so many events: the most recent, or a sample that takes from each category in turn."""
    if max_events is None or len(history) <= max_events:
        return history
    if keep == "recent":
        return history.part(slice(-max_events, None))
    shuffled = np.random.default_rng(content_seed(history.id)).permutation(len(history))
    categories = item_categories[history.items[shuffled]]
    order = np.argsort(categories, kind="stable")
    turn = np.empty(len(history), dtype=int)
    turn[order] = np.arange(len(history)) - np.searchsorted(categories[order], categories[order])
    return history.part(np.sort(shuffled[np.argsort(turn, kind="stable")[:max_events]]))
