"""Runs each stage once, whichever thread asks for it, and runs stages in the background before anyone asks."""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field

from gist_data.display.progress import holding_warnings, warn

_THREADS = 2
# A thread that comes back from NumPy or DuckDB waits this long for one that runs Python. The default is 25 times that.
_SECONDS_A_TURN = 0.0002


@dataclass
class _Attempt:
    outcome: Future[str] = field(default_factory=Future)
    held_warnings: list[str] = field(default_factory=list)


class Scheduler:
    """To the caller, a stage that ran ahead is like one that ran when asked: its warnings and its error come then."""

    def __init__(self, run: Callable[[str], str], upstream_of: Callable[[str], Iterable[str]]) -> None:
        self._run, self._upstream_of = run, upstream_of
        self._lock = threading.Lock()
        self._attempts: dict[str, _Attempt] = {}
        self._finished: set[str] = set()
        self._waiting: list[str] = []  # for the stages before them
        self._ready: list[str] = []  # and waiting only for a thread
        self._threads: set[threading.Thread] = set()
        self._usual_turn = sys.getswitchinterval()

    def result(self, name: str) -> str:
        """Runs the stage in this thread, unless another has started it. A stage that failed may be asked for again."""
        with self._lock:
            is_started = name in self._attempts
            attempt = self._attempts.setdefault(name, _Attempt())
        if not is_started:
            self._attempt(name, attempt)
        error = attempt.outcome.exception()
        if threading.current_thread() not in self._threads:
            while attempt.held_warnings:
                warn(attempt.held_warnings.pop(0))
            if error:
                del self._attempts[name]
        return attempt.outcome.result()

    def run_ahead(self, names: Iterable[str]) -> None:
        """Each of these stages starts in the background once those before it have finished, the first named first."""
        sys.setswitchinterval(_SECONDS_A_TURN)
        with self._lock:
            self._waiting += names
            self._start_those_ready()

    def wait_for(self, name: str, *, seconds: float) -> None:
        if attempt := self._attempts.get(name):
            wait([attempt.outcome], seconds)

    def stop(self) -> None:
        """Interrupts the background as Ctrl-C does the main thread, so that each stage cleans up after itself."""
        with self._lock:
            self._waiting.clear()
            self._ready.clear()
            running = list(self._threads)
            for thread in running:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
                )
        for thread in running:
            thread.join()
        sys.setswitchinterval(self._usual_turn)

    def _attempt(self, name: str, attempt: _Attempt) -> None:
        try:
            result = self._run(name)
        except BaseException as error:
            attempt.outcome.set_exception(error)
            return
        with self._lock:
            self._finished.add(name)
            attempt.outcome.set_result(result)
            self._start_those_ready()

    def _in_background(self, name: str, attempt: _Attempt) -> None:
        try:
            with holding_warnings(attempt.held_warnings):
                self._attempt(name, attempt)
            with self._lock:
                self._threads.remove(threading.current_thread())
                self._start_those_ready()
        except KeyboardInterrupt:  # from `stop`, between two stages
            pass

    def _start_those_ready(self) -> None:
        """The lock must be held."""
        for name in self._waiting:
            if name not in self._attempts and self._finished.issuperset(self._upstream_of(name)):
                self._attempts[name] = _Attempt()
                self._ready.append(name)
        self._waiting = [name for name in self._waiting if name not in self._attempts]
        while self._ready and len(self._threads) < _THREADS:
            name = self._ready.pop(0)
            thread = threading.Thread(target=self._in_background, args=(name, self._attempts[name]), name=name)
            self._threads.add(thread)
            thread.start()
