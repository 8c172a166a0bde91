"""A file of answers that were made elsewhere, in JSON Lines, as the profiler."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.profilers.asking import AnswerT, Asking, Question
from gist_data.evaluation.profilers.base import Profiler, QuestionT
from gist_data.llm.text import encodable
from gist_data.storage.files import read_text


class PredictionsProfiler(Profiler):
    """A history with no line in the file stays unscored."""

    def __init__(self, name: str, path: Path) -> None:
        super().__init__(name)
        self._path = path

    def answerable(self, questions: Sequence[QuestionT]) -> Sequence[QuestionT]:
        return [question for question in questions if question.fits_a_file]

    def answer(self, asking: Asking[AnswerT], questions: Sequence[Question]) -> list[AnswerT | RequestFailedError]:
        if not questions:
            return []
        path = self._path
        predictions = asking.read_predictions(path, questions[0].shown.catalogue)
        wanted = [question.shown.id for question in questions]
        if predictions and not any(user in predictions for user in wanted):
            raise GistError(
                f"{path} answers none of these histories, such as {wanted[0]}. Check its user ids and --split."
            )
        missing = RequestFailedError(f"no answer in {path.name} (add its line, with an empty list if there is nothing)")
        return [predictions.get(user, missing) for user in wanted]


def prediction_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each line's user id and object."""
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
    """Returns an id as text. A data frame may have turned the id 17 into 17.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return encodable(str(value).strip())
