"""Runs requests side by side, so that one failure does not end the rest, and Ctrl-C ends them all."""

import asyncio
import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, TypeVar

from gist_data.display.progress import thread_pool, track
from gist_data.errors import RequestFailedError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Only the main thread hears Ctrl-C. It tells its workers through this future.
_interruption: ContextVar[Future[Any]] = ContextVar("interruption")


def run_concurrently(
    function: Callable[[Task], Outcome], tasks: Sequence[Task], *, concurrency: int, label: str
) -> list[Outcome | RequestFailedError]:
    """Returns each task's outcome or failed request, in order.

    Any other error stops the run once the tasks in flight have ended.
    """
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
            if any(future.exception() for future in done):
                wait(running)  # their replies are paid for
            yield from [future.result() for future in done]
            running |= {pool.submit(attempt, index) for index in itertools.islice(waiting, len(done))}

    interruption: Future[None] = Future()
    with thread_pool(concurrency, lambda: _interruption.set(interruption)) as pool:
        try:
            steps = completions(pool) if concurrency > 1 else map(attempt, range(len(tasks)))
            for _ in track(steps, total=len(tasks), label=label):
                pass
        finally:
            interruption.set_result(None)
    return outcomes


@functools.cache
def event_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """Returns this process's event loop. Each process has its own, since a fork does not copy the loop's thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="requests", daemon=True).start()
    return loop


def result_of(future: Future[Outcome], timeout: float | None = None) -> Outcome:
    """Waits for the future's result, and cancels the future on Ctrl-C or at the timeout."""
    try:
        if not wait([future, _interruption.get(Future())], timeout, return_when=FIRST_COMPLETED).done:
            raise TimeoutError
        if not future.done():
            raise KeyboardInterrupt
        return future.result()
    finally:
        future.cancel()


def pause(seconds: float) -> None:
    """Sleeps in a way that Ctrl-C ends, also in a worker thread."""
    if wait([_interruption.get(Future())], timeout=seconds).done:
        raise KeyboardInterrupt
