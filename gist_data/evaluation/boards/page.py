"""The leaderboard's page. It holds every score, and loads a history's details when one is opened."""

import base64
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from gist_data.display.pages import TEMPLATES, render
from gist_data.evaluation.boards.leaderboard import Board
from gist_data.evaluation.boards.rows import StoredRow
from gist_data.evaluation.stored.derived import Derived, key_of
from gist_data.evaluation.stored.details import block_json, block_of, own_details, write_details
from gist_data.evaluation.tasks import TASKS

_LARGEST_EMBEDDED = 5_000_000  # bytes. Up to this the page holds the details too, and can be sent on alone.


def leaderboard_page(results: Path, boards: list[Board], derived: Derived) -> str:
    details = {row: _details_folder(results, row, derived) for board in boards for row in board.rows}
    blocks = _blocks_to_embed(results, [*(board.id for board in boards), *details.values()])
    scripts = [TEMPLATES / "histories.js", *(task.page_script for task in TASKS.values() if task.page_script)]
    script = "\n".join(path.read_text(encoding="utf-8") for path in scripts)
    return render(
        "leaderboard.html",
        boards=boards,
        indexes={board.id: _index(results, board, details) for board in boards},
        embedded={f"{path.parent.name}/{path.stem}": block_json(path) for path in blocks},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _details_folder(results: Path, row: StoredRow, derived: Derived) -> str:
    """For a run that came without details, they are written from its file, and again only if a block is lost."""
    if folder := own_details(results, row.run):
        return folder
    key = key_of("details", row.key)
    if kept := derived.get(key):
        folder, count = json.loads(kept)
        if len(_blocks_in(results, folder)) == count:
            return folder
    folder = write_details(results, row.read_again())
    derived.put(key, json.dumps([folder, len(_blocks_in(results, folder))]).encode(), is_of_real_users=row.run.is_real)
    return folder


def _blocks_in(results: Path, folder: str) -> list[Path]:
    return sorted((results / "details" / folder).glob("*.js"))


def _blocks_to_embed(results: Path, folders: Iterable[str]) -> list[Path]:
    """Returns all of the blocks, or none if they are too large together."""
    blocks, size = [], 0
    for path in (path for folder in folders for path in _blocks_in(results, folder)):
        size += path.stat().st_size
        if size > _LARGEST_EMBEDDED:
            return []
        blocks.append(path)
    return blocks


def _index(results: Path, board: Board, details: dict[StoredRow, str]) -> list[str]:
    """Returns JSON for the board's histories, and then for each row's scores on them."""
    histories = _histories_of(board)
    users = pa.chunked_array([list(histories)], pa.string())
    run = board.rows[0].run
    of_the_board = {
        "board": board.id,
        "hasEvents": (results / "details" / board.id).is_dir(),
        "histories": [[user, events, segment, block_of(user, run)] for user, (events, segment) in histories.items()],
    }
    index = [_json_for_a_script(of_the_board)]
    for row in board.rows:
        scores = row.marks.column_for("rounded_score", users).to_numpy().tolist()
        index.append(_json_for_a_script({"label": row.label, "folder": details[row], "scores": scores}))
    return index


def _histories_of(board: Board) -> dict[str, tuple[int, str | None]]:
    """Returns the events and the segment of each history that any row has. Nearly always, all have the same."""
    histories, previous = {}, None
    for row in board.rows:
        table = row.marks.histories.select(["user_id", "events", "segment"])
        if previous is None or not table.equals(previous):
            for user, events, segment in zip(*table.to_pydict().values(), strict=True):
                histories[user] = events, segment
        previous = table
    return histories


def _json_for_a_script(document: dict[str, Any]) -> str:
    return to_json(document, inf_nan_mode="null").decode().replace("<", "\\u003c")
