"""Writes a results folder's leaderboard as JSON, CSV and a page, and every history's score as a table."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gist_data.evaluation.boards.leaderboard import Board, boards_of
from gist_data.evaluation.boards.page import leaderboard_page
from gist_data.evaluation.boards.rows import Row
from gist_data.evaluation.stored.derived import Derived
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
        derived = Derived(results, may_write=True)
        boards = boards_of(results, derived)
        _write(results, boards, derived)
        derived.remove_unused()
    return {board.id: board for board in boards}


def _write(results: Path, boards: list[Board], derived: Derived) -> None:
    write_json(results / "leaderboard.json", leaderboard_document(boards))
    rows = (_csv_row(board, row) for board in boards for row in board.rows)
    write_text(results / "leaderboard.csv", csv_text(_CSV_COLUMNS, rows))
    write_text(results / "leaderboard.html", leaderboard_page(results, boards, derived))
    write_bytes(results / "scores.parquet", _scores_file(boards))


def leaderboard_document(boards: Iterable[Board]) -> dict[str, Any]:
    return {"format_version": LEADERBOARD_FORMAT, "boards": [board.document for board in boards]}


def _csv_row(board: Board, row: Row) -> list[Any]:
    low, high = row.interval or (None, None)
    medians = {f"median_{name}": value for name, value in row.document.get("median", {}).items()}
    cells = {**board.settings, **row.document, **row.run.usage, **medians}
    cells.update(board=board.id, score_low=low, score_high=high, rank=row.rank)
    return [cells.get(column) for column in _CSV_COLUMNS]


def _scores_file(boards: list[Board]) -> bytes:
    """Returns Parquet with a row for each run and history, and the columns of every board's task."""
    rows = [(board, row) for board in boards for row in board.rows]
    schema = pa.unify_schemas([_scores(board, row).schema for board, row in rows])
    schema = schema.with_metadata({"PANDAS_ATTRS": json.dumps({"format_version": LEADERBOARD_FORMAT})})
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema) as writer:
        for board, row in rows:  # one at a time, to bound memory
            writer.write_table(pa.concat_tables([schema.empty_table(), _scores(board, row)], promote_options="default"))
    return sink.getvalue().to_pybytes()


def _scores(board: Board, row: Row) -> pa.Table:
    histories = row.marks.histories
    of_the_run = {"board": board.id, "task": board.settings["task"], "model": row.run.model, "label": row.label}
    return pa.table(
        {
            **{name: pa.repeat(text, len(histories)) for name, text in of_the_run.items()},
            **{name: histories[name] for name in ("user_id", "cohort", "segment", "events", "status", "score")},
            **row.marks.parts,
        }
    )
