"""Writes a results folder's leaderboard as JSON, CSV and one self-contained page."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gist_data.display.pages import render
from gist_data.evaluation.boards.leaderboard import Board, Row, boards_of
from gist_data.evaluation.results import Example, Outcome
from gist_data.storage.files import csv_text, write_json, write_text

LEADERBOARD_FORMAT = 1
_CSV_COLUMNS = (
    *("data", "task", "split", "protocol", "judge", "board", "model", "label", "histories"),
    *("ig_precision", "ig_recall", "ig_f1", "is", "score", "score_low", "score_high"),
    *("median_ig_precision", "median_ig_recall", "median_ig_f1", "median_is", "median_score"),
    *("recall", "ndcg", "unparsable", "unparsable_rate", "empty", "errors", "input_tokens", "output_tokens", "cost"),
)


@dataclass(frozen=True)
class _ShownHistory:
    example: Example
    length: int
    oracle: list[str]
    category_names: dict[int, str]
    answers: list[tuple[str, Outcome]]  # by label

    @property
    def by_id(self) -> dict[str, tuple[str, str]]:
        return {item_id: (signal, text) for item_id, signal, text in self.example.events}


def write_leaderboard(results: Path) -> dict[str, Board]:
    """The boards, by id."""
    boards = boards_of(results)
    write_json(results / "leaderboard.json", leaderboard_document(boards))
    rows = (_csv_row(board, row) for board in boards for row in board.rows)
    write_text(results / "leaderboard.csv", csv_text(_CSV_COLUMNS, rows))
    shown = {board.id: _shown_histories(board.rows) for board in boards}
    write_text(results / "leaderboard.html", render("leaderboard.html", boards=boards, shown=shown))
    return {board.id: board for board in boards}


def leaderboard_document(boards: Iterable[Board]) -> dict[str, Any]:
    return {"format_version": LEADERBOARD_FORMAT, "boards": [board.document for board in boards]}


def _csv_row(board: Board, row: Row) -> list[Any]:
    low, high = row.interval or (None, None)
    medians = {f"median_{name}": value for name, value in row.document.get("median", {}).items()}
    cells = {**board.settings, **row.document, **row.run.usage, **medians}
    cells.update(board=board.id, score_low=low, score_high=high)
    return [cells.get(column) for column in _CSV_COLUMNS]


def _shown_histories(rows: list[Row]) -> list[_ShownHistory]:
    """Runs of one board hold the same histories in the same order."""
    first, shown = rows[0].run, []
    for index, example in enumerate(first.examples):
        answers = [(row.run.label, row.run.outcomes[index]) for row in rows]
        oracle = max((outcome.oracle for _, outcome in answers), key=len)  # an unscored outcome has none
        names = [first.category_names.get(number, str(number)) for number in oracle]
        shown.append(_ShownHistory(example, first.outcomes[index].events, names, first.category_names, answers))
    return shown
