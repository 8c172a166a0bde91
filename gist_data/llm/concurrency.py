"""Runs requests side by side, so that one failure does not end the rest."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from gist_data.display.progress import track
from gist_data.errors import RequestFailedError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def run_concurrently(
    function: Callable[[Task], Outcome], tasks: Sequence[Task], *, concurrency: int, label: str
) -> list[Outcome | RequestFailedError]:
    """Each task's outcome or failure, in order. Any other error stops the run once the tasks in flight have ended."""
    outcomes: list[Any] = [None] * len(tasks)

    def attempt(index: int) -> None:
        try:
            outcomes[index] = function(tasks[index])
        except RequestFailedError as failure:
            outcomes[index] = failure

    def completions(pool: ThreadPoolExecutor) -> Iterator[None]:
        waiting = iter(range(len(tasks)))
        running = {pool.submit(attempt, index) for index in itertools.islice(waiting, concurrency)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from [future.result() for future in done]
            running |= {pool.submit(attempt, index) for index in itertools.islice(waiting, len(done))}

    with ThreadPoolExecutor(concurrency) as pool:
        steps = completions(pool) if concurrency > 1 else map(attempt, range(len(tasks)))
        for _ in track(steps, total=len(tasks), label=label):
            pass
    return outcomes
