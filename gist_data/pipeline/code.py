"""Finds the code and data that a module runs on, so that an edit recomputes the stages that it can change."""

import ast
import functools
from pathlib import Path

from gist_data.storage.files import PACKAGE, bundled, digest, file_digest

# These run a stage or word its messages. Settings count by their values, and not by the code that reads them.
_NOT_FOLLOWED = ("config", "errors", "display", "pipeline.settings", "pipeline.stage", "pipeline.workspace")
_DATA_ENDINGS = (".toml", ".json", ".txt", ".csv")


@functools.cache
def code_digest(module: str) -> str:
    return digest(sorted(map(file_digest, files_of(module))))


def files_of(module: str) -> set[Path]:
    """Its source and that of all our modules that it imports, with the SQL and the data files that they name."""
    found: set[Path] = set()
    waiting = set(_sources(module))
    while waiting:
        found.add(path := waiting.pop())
        if path.suffix == ".py":
            waiting |= _used_by(path) - found
    return found


@functools.cache
def _used_by(source: Path) -> set[Path]:
    used: set[Path] = set()
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module:
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names)):
                used.update(_sources(name))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if statement := _statements().get(node.value):
                used.add(statement)
            elif node.value.endswith(_DATA_ENDINGS) and (source.parent / node.value).is_file():
                used.add(source.parent / node.value)
    return used


def _sources(module: str) -> list[Path]:
    package, _, inner = module.partition(".")
    if package != PACKAGE.name or not inner or any(f"{inner}.".startswith(f"{name}.") for name in _NOT_FOLLOWED):
        return []
    path = PACKAGE.joinpath(*inner.split("."))
    return [source for source in (path.with_suffix(".py"), path / "__init__.py") if source.is_file()]


@functools.cache
def _statements() -> dict[str, Path]:
    folder = bundled("sql")
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in folder.rglob("*.sql")}
