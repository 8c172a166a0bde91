"""The leaderboard's page. It holds every score, and loads a history's details when one is opened."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from gist_data.display.pages import TEMPLATES, render
from gist_data.evaluation.boards.leaderboard import Board
from gist_data.evaluation.stored.details import block_json, block_of, details_folder
from gist_data.evaluation.tasks import TASKS

_LARGEST_EMBEDDED = 5_000_000  # bytes. Up to this the page holds the details too, and can be sent on alone.


def leaderboard_page(results: Path, boards: list[Board]) -> str:
    indexes = {board.id: _index(results, board) for board in boards}
    folders = [*indexes, *(model["folder"] for index in indexes.values() for model in index["models"])]
    blocks = [path for folder in folders for path in sorted((results / "details" / folder).glob("*.js"))]
    is_small = sum(path.stat().st_size for path in blocks) <= _LARGEST_EMBEDDED
    scripts = [TEMPLATES / "histories.js", *(task.page_script for task in TASKS.values() if task.page_script)]
    script = "\n".join(path.read_text(encoding="utf-8") for path in scripts)
    return render(
        "leaderboard.html",
        boards=boards,
        indexes=indexes,
        embedded={f"{path.parent.name}/{path.stem}": block_json(path) for path in blocks if is_small},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _index(results: Path, board: Board) -> dict[str, Any]:
    outcomes = {user: outcome for row in board.rows for user, outcome in row.outcomes.items()}
    run = board.rows[0].run
    return {
        "board": board.id,
        "hasEvents": (results / "details" / board.id).is_dir(),
        "histories": [
            [user, outcome.events, outcome.segment, block_of(user, run)] for user, outcome in outcomes.items()
        ],
        "models": [
            {
                "label": row.label,
                "folder": details_folder(results, row.run),
                "scores": [_rounded(row.marks.scores.get(user)) for user in outcomes],
            }
            for row in board.rows
        ],
    }


def _rounded(score: float | None) -> float | None:
    return None if score is None else round(score, 3)
