"""Messages and progress bars, all on standard error."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Step = TypeVar("Step")

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 10
_listeners: list[Callable[[str], None]] = []


def printable(text: str) -> str:
    """Replaces control characters, so that the text cannot steer a terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def say(message: str, style: str = "") -> None:
    _console.print(printable(message), style=style)


def warn(message: str) -> None:
    say(f"Warning: {message}", style="yellow")
    for listener in _listeners:
        listener(message)


@contextmanager
def hearing_warnings(listener: Callable[[str], None]) -> Iterator[None]:
    """Also hands each warning to the listener, from whichever thread gives it."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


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
    """Yields the steps under a bar on a terminal, and with a line now and then anywhere else."""
    if _console.is_terminal:
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=_console, transient=True) as bar:
            yield from bar.track(steps, total=total, description=printable(label).replace("[", r"\["))
        return
    last_line = time.monotonic()
    for done, step in enumerate(steps, start=1):
        yield step
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            say(f"  {label}: {done:,} of {total:,}")
            last_line = time.monotonic()
