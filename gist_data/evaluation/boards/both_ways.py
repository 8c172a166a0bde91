"""Sets two models' difference on real users beside their difference on the release, and says whether they agree."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.boards.loading import rows_by_board
from gist_data.evaluation.boards.pairs import Comparison, comparison_of
from gist_data.evaluation.boards.rows import Row
from gist_data.evaluation.results import RunHeader
from gist_data.evaluation.stored.real import linked_results
from gist_data.storage.files import digest

_OF_THE_DATA = ("data", "data_id", "real_of", "split", "histories")
_IN_WORDS = {
    "right": "The release ranked them rightly",
    "wrong": "The release ranked them wrongly",
    "missed": "The release could not tell them apart",
    "undecided": "These real users cannot tell them apart",
}


@dataclass(frozen=True)
class BothWays:
    """Both differences are the first model's score less the second's."""

    real: Comparison
    release: Comparison

    @property
    def verdict(self) -> str:
        if not self.real.can_be_told_apart:
            return "undecided"
        if not self.release.can_be_told_apart:
            return "missed"
        return "right" if self.real.difference * self.release.difference > 0 else "wrong"

    @property
    def in_words(self) -> str:
        return _IN_WORDS[self.verdict]

    @property
    def document(self) -> dict[str, Any]:
        sides = {
            name: {"difference": side.difference, "interval": side.interval, "histories": side.histories}
            for name, side in (("real", self.real), ("release", self.release))
        }
        names = {"first": self.real.first, "second": self.real.second}
        return {**names, **sides, "verdict": self.verdict, "in_words": self.in_words}


def both_ways(rows: Sequence[Row], private: Path) -> list[BothWays]:
    """Returns each pair of a real board's rows that one board of its release has too. The largest such board counts."""
    rows = [row for row in rows if row.run.is_real and row.is_usable and row.score is not None]
    boards = _boards_of_the_release(rows[0].run.board, private) if len(rows) > 1 else []
    found = []
    for pair in itertools.combinations(rows, 2):
        keys = [_profiler_of(row.run) for row in pair]
        if board := next((board for board in boards if all(key in board for key in keys)), None):
            found.append(BothWays(comparison_of(*pair), comparison_of(*(board[key] for key in keys))))
    return found


def _boards_of_the_release(real: dict[str, Any], private: Path) -> list[dict[str, Row]]:
    """Returns the boards that measured the same in all but the histories, each with its rows by profiler."""
    by_board = defaultdict(list)
    for folder in linked_results(private):
        for row in _rows_in(folder):
            measured = row.run.board
            if measured["data_id"] == real["real_of"] and _setup(measured) == _setup(real) and row.is_usable:
                by_board[row.run.board_id].append(row)
    boards = []
    for rows in sorted(by_board.values(), key=lambda rows: -rows[0].run.board["histories"]):
        rows.sort(key=lambda row: row.run.started_at or 0)  # so that the latest counts
        boards.append({_profiler_of(row.run): row for row in rows if row.score is not None})
    return boards


def _rows_in(folder: Path) -> list[Row]:
    if not any(folder.glob("runs/*.json")):
        return []
    try:
        return [row for rows in rows_by_board(folder).values() for row in rows]
    except GistError as error:
        warn(f"The runs in {folder} are not set beside the real users'. {error}")
        return []


def _setup(board: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in board.items() if name not in _OF_THE_DATA}


def _profiler_of(run: RunHeader) -> str:
    return digest(run.model, run.name, run.variant)
