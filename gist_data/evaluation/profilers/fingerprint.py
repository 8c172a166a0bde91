"""Tells functions apart by what they are made of, since two may share a name and one may be edited."""

import functools
import inspect
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from gist_data.credentials import names_a_secret
from gist_data.storage.files import digest

_DEEPEST = 8


class Fingerprint(NamedTuple):
    of_code: str  # its source and its constants, which name a judge's board
    with_data: str  # also the lists and tables that it reads, which decide whether a stored result is its own


# Each is taken once a process, or a function that counts its calls would be another one in every run. The entry
# holds the function, so that its id is not given to another.
_taken: dict[tuple[int, int], tuple[object, Fingerprint]] = {}


def fingerprint_of(function: Callable[..., Any]) -> Fingerprint:
    key = id(getattr(function, "__self__", None)), id(getattr(function, "__func__", function))
    if key not in _taken:
        with_data = digest(_Describer(with_data=True).of(function, 0))
        _taken[key] = function, Fingerprint(code_digest(function), with_data)
    return _taken[key][1]


def code_digest(function: Callable[..., Any]) -> str:
    """Returns a digest of the function's source and constants, as they are now."""
    return digest(_Describer(with_data=False).of(function, 0))


class _Describer:
    """Turns a value into JSON that is the same in every process. A library's objects give only their type's name."""

    def __init__(self, with_data: bool) -> None:
        self._with_data = with_data
        self._module: str | None = None  # the function's own
        self._described: set[Callable[..., Any]] = set()

    def of(self, value: Any, depth: int) -> Any:
        if value is None or isinstance(value, str | int | float | PurePath):
            return value
        is_data = isinstance(value, list | Set | Mapping)
        if depth < _DEEPEST and (self._with_data or not is_data) and (parts := self._parts(value, depth)) is not None:
            described = [self.of(part, depth + 1) for part in parts]
            return sorted(described, key=repr) if isinstance(value, Set | Mapping) else described
        return type(value).__name__

    def _parts(self, value: Any, depth: int) -> list[Any] | None:
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, list | tuple | Set):
            return list(value)
        if isinstance(value, functools.partial):
            return [value.func, *value.args, *_public(value.keywords)]
        if inspect.ismethod(value):
            return [value.__func__, value.__self__]
        if inspect.isfunction(value):
            return self._parts_of_function(value)
        if depth == 0 or type(value).__module__ == self._module:
            call = [type(value).__call__] if callable(value) else []
            return [*call, *_public(getattr(value, "__dict__", {}))]
        return None

    def _parts_of_function(self, function: Any) -> list[Any]:
        self._module = self._module or function.__module__
        if function in self._described:
            return [function.__qualname__]
        self._described.add(function)
        code = function.__code__
        constants, names = _constants_and_names(code)
        # Compiled code differs between versions of Python. It stands in where the source is gone, or may hold more.
        source: Any = code.co_code.hex(), constants, *names
        with suppress(OSError):
            source = source if code.co_name == "<lambda>" else inspect.getsource(code)
        used = dict(function.__kwdefaults__ or {})
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable has no value yet
                used[name] = cell.cell_contents
        if function.__module__ == self._module:
            used |= {name: function.__globals__[name] for name in names if name in function.__globals__}
        return [source, *(function.__defaults__ or ()), *_public(used)]


def _constants_and_names(code: Any) -> tuple[tuple[Any, ...], list[str]]:
    """Includes those of the comprehensions and functions inside."""
    constants: list[Any] = []
    names = set(code.co_names)
    for constant in code.co_consts:
        if inspect.iscode(constant):
            inner_constants, inner_names = _constants_and_names(constant)
            constants += inner_constants
            names.update(inner_names)
        else:
            constants.append(constant)
    return tuple(constants), sorted(names)


def _public(variables: Mapping[str, Any]) -> list[Any]:
    """Returns the values by name. A new API key does not make another function."""
    by_name = sorted(variables.items(), key=lambda variable: variable[0])
    return [value for name, value in by_name if not (isinstance(value, str) and names_a_secret(name))]
