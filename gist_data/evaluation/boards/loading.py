"""Gives each stored run its row. Only a run that has no scorecard yet is parsed and scored, and one at a time."""

import hashlib
from collections import defaultdict
from pathlib import Path

from gist_data.evaluation.boards.marking import marks_of, pooled_marker_of
from gist_data.evaluation.boards.rows import StoredRow, distinct_labels
from gist_data.evaluation.boards.scorecard import Scorecard
from gist_data.evaluation.results import Run
from gist_data.evaluation.stored.derived import Derived, key_of
from gist_data.evaluation.stored.folder import run_paths, without_collecting_garbage
from gist_data.evaluation.stored.runs import parse_run
from gist_data.evaluation.task import Marks
from gist_data.evaluation.tasks import task_named


def rows_by_board(results: Path, derived: Derived | None = None) -> dict[str, list[StoredRow]]:
    """Returns each board's rows, unranked and in the order of their files."""
    derived = derived or Derived(results)
    by_board = defaultdict(list)
    for path in run_paths(results):
        row = load_row(path, derived)
        by_board[row.run.board_id].append(row)
    for rows in by_board.values():
        headers = [row.run for row in rows]
        if task_named(headers[0].board["task"]).is_pooled(headers):
            _score_together(rows, derived)
        for row, label in zip(rows, distinct_labels(headers), strict=True):
            row.label = label
    return dict(by_board)


def load_row(path: Path, derived: Derived) -> StoredRow:
    """The key comes from the very bytes that are scored, since a file's size and time can stay as it changes."""
    content = path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    key = key_of("scorecard", sha256)
    if (kept := derived.get(key)) is None:
        with without_collecting_garbage():
            run = parse_run(content, path)
            kept = _keep(run, marks_of(run), key, derived)
            del run  # or the collector would walk it as soon as it is on again
    scorecard = Scorecard.from_bytes(kept)
    return StoredRow(scorecard, scorecard.run.label, path=path, sha256=sha256, key=key)


def _score_together(rows: list[StoredRow], derived: Derived) -> None:
    """With a pooled oracle, a change to one run changes the scores of all."""
    board_key = key_of([row.key for row in rows])
    marker = None
    for row in rows:
        row.key = key_of("pooled scorecard", row.key, board_key)
        if (kept := derived.get(row.key)) is None:
            marker = marker or pooled_marker_of([row.run for row in rows], map(StoredRow.read_again, rows))
            run = row.read_again()
            kept = _keep(run, marks_of(run, marker), row.key, derived)
        row.marks = Scorecard.from_bytes(kept)


def _keep(run: Run, marks: Marks, key: str, derived: Derived) -> bytes:
    """A new scorecard is used by way of its bytes too, so that it cannot differ from one that was kept."""
    content = Scorecard.of(run, marks).to_bytes()
    derived.put(key, content, is_of_real_users=run.is_real)
    return content
