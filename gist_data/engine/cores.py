"""Spreads NumPy's or DuckDB's work over threads. The tasks are the same on any machine, and so are the results."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from gist_data.display.progress import thread_pool

Task = TypeVar("Task")
Result = TypeVar("Result")

# One more than the cores, since a task also waits for files and for Python. Each may hold a shard in memory.
_TASKS_AT_ONCE = min((os.cpu_count() or 1) + 1, 4)


def side_by_side(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """Works as `map` does. It stays only a few tasks ahead of the caller, so results do not pile up."""
    pool = thread_pool(_TASKS_AT_ONCE)
    started: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            started.append(pool.submit(function, task))
            if len(started) > 2 * _TASKS_AT_ONCE:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
