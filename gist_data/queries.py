"""The files that a config's SQL names. DuckDB would look for them wherever the command was run."""

import os
import re
from pathlib import Path

_TEXT = r"'(?:[^']|'')+'"
_READS = re.compile(
    rf"(?i)(?:(?<!distinct )\b(?:from|join)\s+|\b(?:read_\w+|\w+_scan)\s*\(\s*\[?\s*){_TEXT}(?:\s*,\s*{_TEXT})*"
)
# After a comma, or in double quotes, it may be a value or a column. It is taken for a file if there is one.
_MAY_READ = re.compile(r"""(?i)(,\s*|\b(?:from|join)\s+)(['"])([^'"]+\.(?:[ct]sv|parquet|jsonl?|gz))\2""")


def with_full_paths(query: str, folder: Path) -> str:
    """Returns the query with each relative path of a file resolved against the folder."""

    def beside(text: re.Match[str]) -> str:
        path = _unquoted(text[0])
        is_relative_file = "://" not in path and not path.startswith(("/", "~")) and _names_a_file(path, folder)
        return _quoted(folder / path) if is_relative_file else text[0]

    def if_a_file(read: re.Match[str]) -> str:
        path = folder / read[3]
        return read[1] + _quoted(path) if path.is_file() else read[0]

    query = _MAY_READ.sub(if_a_file, query)
    return _READS.sub(lambda read: re.sub(_TEXT, beside, read[0]), query)


def paths_in(query: str) -> list[str]:
    """Returns the local files that a query reads, once it has been through `with_full_paths`."""
    paths = [_unquoted(text) for read in _READS.findall(query) for text in re.findall(_TEXT, read)]
    paths += [path for *_, path in _MAY_READ.findall(query) if path not in paths and Path(path).is_file()]
    return [path for path in paths if path.startswith("/") and _names_a_file(path, Path("/"))]


def _names_a_file(text: str, folder: Path) -> bool:
    """Tells a file by its ending, by a wildcard, or by its being there. `Path.is_file` would raise for a long text."""
    return bool(re.search(r"\w\.[A-Za-z]\w*$|\*", text)) or os.path.isfile(folder / text)  # noqa: PTH113


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def _unquoted(text: str) -> str:
    return text[1:-1].replace("''", "'")
