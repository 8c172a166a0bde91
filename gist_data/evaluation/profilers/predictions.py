"""Answers that were made elsewhere, as JSON Lines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from gist_data.errors import GistError, RequestFailedError
from gist_data.llm.text import encodable
from gist_data.storage.files import read_text

Prediction = TypeVar("Prediction")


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


def predictions_for(
    path: Path, wanted: Sequence[str], predictions: Mapping[str, Prediction]
) -> list[Prediction | RequestFailedError]:
    """A history with no line stays unscored."""
    if predictions and not any(user in predictions for user in wanted):
        raise GistError(f"{path} answers none of these histories, such as {wanted[0]}. Check its user ids and --split.")
    missing = RequestFailedError(f"no answer in {path.name} (add its line, with an empty list if there is nothing)")
    return [predictions.get(user, missing) for user in wanted]
