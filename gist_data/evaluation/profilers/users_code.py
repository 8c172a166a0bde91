"""Finds and calls a user's own functions, and words what they raise."""

import asyncio
import importlib
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from gist_data.errors import GistError, RequestFailedError, suggest
from gist_data.llm.concurrency import event_loop, result_of
from gist_data.llm.text import encodable

Result = TypeVar("Result")

USERS_ERRORS = (Exception, SystemExit)  # a user's sys.exit(0) must not end a gate as if it had passed
_LONGEST_MESSAGE = 300


def import_function(reference: str, flag: str) -> Callable[..., Any]:
    """Returns the function that `package.module:name` names. As under `python -m`, the working folder comes first."""
    module_name, _, attributes = reference.partition(":")
    if sys.path[0] != str(Path.cwd()):
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        found: Any = importlib.import_module(module_name)
    except USERS_ERRORS as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise GistError(
                f"{flag} names the module {module_name}, which is not in {Path.cwd()} and is not installed. "
                "Run the command from the folder that holds it, and name it as package.module:name, without .py."
            ) from None
        raise GistError(f"Importing {module_name} for {flag} raised {as_failure(error)}. Mend that.") from None
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            known = [name for name in dir(found) if not name.startswith("_") and callable(getattr(found, name, None))]
            place = getattr(found, "__file__", module_name)
            raise GistError(f"{flag} names '{attribute}', which {place} does not have. {suggest(attribute, known)}")
        found = getattr(found, attribute)
    if not callable(found):
        raise GistError(f"{flag} names {reference}, which is a {type(found).__name__}. Name a function.")
    return found


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def is_async(function: Callable[..., Any]) -> bool:
    candidates = (function, type(function).__call__)
    return any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in candidates)


def blocking(function: Callable[..., Any], timeout: float) -> Callable[..., Any]:
    """Returns a function that waits for what an async one gives. Calls share one event loop, and so can a client."""

    def call(*arguments: Any) -> Any:
        result = function(*arguments)
        if not (inspect.isawaitable(result) or inspect.isasyncgen(result)):
            return result
        return result_of(asyncio.run_coroutine_threadsafe(_awaited(result, timeout), event_loop(os.getpid())))

    return call


def within(timeout: float, work: Callable[[], Result]) -> Result:
    """Runs the work on a thread that is abandoned at the timeout or on Ctrl-C, since Python cannot stop one."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return result_of(future, timeout)
    except TimeoutError:
        if future.done():
            return future.result()
        raise _too_slow(timeout) from None


def as_failure(error: BaseException) -> RequestFailedError:
    """Words an exception in a user's own code, with the place where it was raised."""
    if isinstance(error, RequestFailedError):
        return error
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = traceback.format_exception_only(error)[-1].strip()[:_LONGEST_MESSAGE]
    file, line = place.filename, place.lineno
    if isinstance(error, SyntaxError) and error.filename:
        file, line = error.filename, error.lineno
    return RequestFailedError(encodable(f"{cause} ({Path(file).name}, line {line})"))


async def _awaited(result: Any, timeout: float) -> Any:
    try:
        async with asyncio.timeout(timeout) as deadline:
            return [entry async for entry in result] if inspect.isasyncgen(result) else await result
    except USERS_ERRORS as error:  # SystemExit would end the loop
        raise _too_slow(timeout) if deadline.expired() else as_failure(error) from None


def _too_slow(timeout: float) -> RequestFailedError:
    return RequestFailedError(f"no answer within {timeout:g} seconds (raise --timeout)")
