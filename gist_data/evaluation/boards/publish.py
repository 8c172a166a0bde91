"""Writes a results folder's leaderboard as JSON, CSV and a page, and every history's score as a table."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from gist_data.evaluation.boards.leaderboard import Board, boards_of
from gist_data.evaluation.boards.page import leaderboard_page
from gist_data.evaluation.boards.rows import Row
from gist_data.evaluation.stored.folder import locked, run_paths
from gist_data.storage.files import csv_text, write_bytes, write_json, write_text

LEADERBOARD_FORMAT = 1
_CSV_COLUMNS = (
    *("data", "task", "split", "protocol", "judge", "board", "model", "label", "histories"),
    *("ig_precision", "ig_recall", "ig_f1", "is", "score", "score_low", "score_high"),
    *("median_ig_precision", "median_ig_recall", "median_ig_f1", "median_is", "median_score"),
    *("recall", "ndcg", "unparsable", "unparsable_rate", "empty", "errors", "input_tokens", "output_tokens", "cost"),
    *("refused", "rank", "invented", "sensitive", "sensitive_without_evidence"),
    *("dislike_precision", "dislike_recall", "cut_names"),
)


def write_leaderboard(results: Path) -> dict[str, Board]:
    """Writes the leaderboard's files, and returns its boards by id."""
    run_paths(results)  # a mistyped folder is refused before the lock would make it
    with locked(results):
        boards = boards_of(results)
        _write(results, boards)
    return {board.id: board for board in boards}


def _write(results: Path, boards: list[Board]) -> None:
    write_json(results / "leaderboard.json", leaderboard_document(boards))
    rows = (_csv_row(board, row) for board in boards for row in board.rows)
    write_text(results / "leaderboard.csv", csv_text(_CSV_COLUMNS, rows))
    write_text(results / "leaderboard.html", leaderboard_page(results, boards))
    scores = pd.concat([_scores(board, row) for board in boards for row in board.rows], ignore_index=True)
    scores.attrs["format_version"] = LEADERBOARD_FORMAT
    write_bytes(results / "scores.parquet", scores.to_parquet())


def leaderboard_document(boards: Iterable[Board]) -> dict[str, Any]:
    return {"format_version": LEADERBOARD_FORMAT, "boards": [board.document for board in boards]}


def _csv_row(board: Board, row: Row) -> list[Any]:
    low, high = row.interval or (None, None)
    medians = {f"median_{name}": value for name, value in row.document.get("median", {}).items()}
    cells = {**board.settings, **row.document, **row.run.usage, **medians}
    cells.update(board=board.id, score_low=low, score_high=high, rank=row.rank)
    return [cells.get(column) for column in _CSV_COLUMNS]


def _scores(board: Board, row: Row) -> pd.DataFrame:
    """Returns a table with one row for each history. An unscored one has no score."""
    outcomes, marks = row.marks.outcomes, row.marks
    table = pd.DataFrame(
        {
            "board": board.id,
            "task": board.settings["task"],
            "model": row.run.model,
            "label": row.label,
            **{
                name: pd.array([getattr(outcome, name) for outcome in outcomes], "str")
                for name in ("user_id", "cohort", "segment")
            },
            "events": [outcome.events for outcome in outcomes],
            "status": [outcome.shown_status for outcome in outcomes],
            "score": pd.array([marks.scores.get(outcome.user_id) for outcome in outcomes], "float64"),
        }
    )
    return table.join(pd.DataFrame([marks.parts.get(outcome.user_id, {}) for outcome in outcomes], dtype=float))
