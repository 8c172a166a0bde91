"""Messages and progress bars, all on standard error."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Step = TypeVar("Step")
Listener = Callable[[str], None]

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 10
_showing_a_bar = threading.Lock()


def printable(text: str) -> str:
    """Replaces control characters, so that the text cannot steer a terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def say(message: str, style: str = "") -> None:
    _console.print(printable(message), style=style)


def _show_warning(message: str) -> None:
    say(f"Warning: {message}", style="yellow")


# A thread has listeners of its own, so that stages which run side by side keep their warnings apart.
_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=(_show_warning,))


def warn(message: str) -> None:
    for listener in _listeners.get():
        listener(message)


def hearing_warnings(listener: Listener) -> AbstractContextManager[None]:
    """Also hands each warning to the listener: this thread's, and those of the threads of its `thread_pool`."""
    return _only_to(*_listeners.get(), listener)


def holding_warnings(held: list[str]) -> AbstractContextManager[None]:
    """Collects the same warnings in place of showing them."""
    return _only_to(held.append)


@contextmanager
def _only_to(*listeners: Listener) -> Iterator[None]:
    token = _listeners.set(listeners)
    try:
        yield
    finally:
        _listeners.reset(token)


def thread_pool(threads: int, initializer: Callable[[], object] = lambda: None) -> ThreadPoolExecutor:
    """Returns a pool whose warnings go where this thread's do."""
    listeners = _listeners.get()
    return ThreadPoolExecutor(threads, initializer=lambda: (_listeners.set(listeners), initializer()))


@contextmanager
def holding_messages() -> Iterator[list[str]]:
    """Silences all messages, and yields a list that collects the warnings."""
    warnings: list[str] = []
    _console.quiet = True
    try:
        with hearing_warnings(warnings.append):
            yield warnings
    finally:
        _console.quiet = False


def track(steps: Iterable[Step], *, total: int, label: str) -> Iterator[Step]:
    """Yields the steps under a bar on a terminal, and with a line now and then anywhere else.

    Only one bar is shown at a time. Each takes over the output streams, and two could give them back out of order.
    """
    if _console.is_terminal and _showing_a_bar.acquire(blocking=False):
        try:
            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            with Progress(*columns, console=_console, transient=True) as bar:
                yield from bar.track(steps, total=total, description=printable(label).replace("[", r"\["))
        finally:
            _showing_a_bar.release()
        return
    last_line = time.monotonic()
    for done, step in enumerate(steps, start=1):
        yield step
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            say(f"  {label}: {done:,} of {total:,}")
            last_line = time.monotonic()
