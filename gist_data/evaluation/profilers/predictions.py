"""Answers that were made elsewhere, as JSON Lines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.llm.text import encodable
from gist_data.storage.files import read_text


def prediction_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each line's user id and object."""
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            yield read_id(row["user_id"]), row
        except (ValueError, LookupError, TypeError):
            raise GistError(
                f"Line {number} of {path} is not a JSON object with a user_id. Write one object a line."
            ) from None


def read_id(value: Any) -> str:
    return encodable(str(int(value) if isinstance(value, float) and value.is_integer() else value).strip())


def report_missing(path: Path, wanted: Sequence[str], predictions: Mapping[str, Any]) -> None:
    missing = sum(user not in predictions for user in wanted)
    if missing == len(wanted) and predictions:
        raise GistError(f"{path} answers none of these histories, such as {wanted[0]}. Check its user ids and --split.")
    if missing:
        warn(f"{path} has no line for {missing:,} of the {len(wanted):,} histories. They score 0.")
