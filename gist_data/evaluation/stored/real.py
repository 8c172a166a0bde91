"""What a folder of runs on real users keeps beside them, in real.json. Only this module knows that file's format."""

import os
import shutil
from collections.abc import Container
from pathlib import Path
from typing import Any

from gist_data.evaluation.results import Run
from gist_data.evaluation.stored.folder import locked
from gist_data.evaluation.stored.runs import read_run
from gist_data.storage.files import read_versioned, write_json

REAL_FORMAT = 1
_FILE = "real.json"
_RUN_FOLDERS = ("ceilings", "unfinished", "runs")
_MADE_FROM_RUNS = ("leaderboard.*", "scores.parquet", "replies.db*", "vectors-*.db*", ".*.tmp")


def linked_results(private: Path) -> list[Path]:
    """Returns the results folders whose runs on releases are set beside these."""
    return [(private / path).resolve() for path in _read(private)["results"]]


def link_results(private: Path, *folders: Path) -> None:
    """Their paths are relative, so that a project can be moved."""
    with locked(private):
        document = _read(private)
        paths = (os.path.relpath(folder.resolve(), private.resolve()) for folder in folders)
        write_json(private / _FILE, document | {"results": list(dict.fromkeys([*document["results"], *paths]))})


def remove_departed(private: Path, release_id: str, present: Container[str], opt_outs: str) -> list[str]:
    """Removes each board that holds a user who has left, and all stored replies with it. Returns its runs' labels.

    `present` has today's control users in the release's window, and `opt_outs` is a digest of today's list. Another
    release's users may merely lie outside this window, so its boards are checked only when the list has changed.
    """
    with locked(private):
        document = _read(private)

        def has_departed(run: Run) -> bool:
            is_checked = run.is_real and (run.board["real_of"] == release_id or document["opt_outs"] != opt_outs)
            return is_checked and any(outcome.user_id not in present for outcome in run.outcomes)

        boards, board_and_label_of = set(), {}
        for path in [path for name in _RUN_FOLDERS for path in (private / name).glob("*.json")]:
            run = read_run(path)
            board_and_label_of[path] = run.board_id, run.label
            if has_departed(run):
                boards.add(run.board_id)
        # The runs' own files go last, so that after a crash the next call finds them and goes on.
        for pattern in _MADE_FROM_RUNS if boards else ():
            for path in private.glob(pattern):
                path.unlink()
        for folder in (private / "details").glob("*"):
            if folder.name.partition("-")[0] in boards:
                shutil.rmtree(folder)
        for draft in [path for board in boards for path in private.glob(f"*/.{board}*.tmp")]:  # left by a crash
            draft.unlink()
        removed = {path: label for path, (board, label) in board_and_label_of.items() if board in boards}
        for path in removed:
            path.unlink()
        write_json(private / _FILE, document | {"opt_outs": opt_outs})
    return sorted({label for path, label in removed.items() if path.parent.name == "runs"})


def _read(private: Path) -> dict[str, Any]:
    if not (private / _FILE).exists():
        return {"format_version": REAL_FORMAT, "results": [], "opt_outs": None}
    return read_versioned(private / _FILE, newest=REAL_FORMAT)
