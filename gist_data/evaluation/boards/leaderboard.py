"""Turns stored runs into boards: ranked rows, with intervals and paired differences."""

import itertools
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from gist_data.evaluation.intervals import clustered_interval
from gist_data.evaluation.results import Run, load_ceiling, load_runs
from gist_data.evaluation.task import Cell, Marks
from gist_data.evaluation.tasks import TASKS, task_named

_COHORTS_TO_TELL_APART = 6  # five agree by chance one time in sixteen


@dataclass
class Row:
    run: Run
    label: str
    marks: Marks

    @cached_property
    def cohorts(self) -> dict[str, str]:
        return {outcome.user_id: outcome.cohort for outcome in self.marks.outcomes}

    @property
    def score(self) -> float | None:
        return fmean(self.marks.scores.values()) if self.marks.scores else None

    @cached_property
    def interval(self) -> list[float] | None:
        scores = self.marks.scores
        return clustered_interval(list(scores.values()), [self.cohorts[user] for user in scores]) if scores else None

    @property
    def errors(self) -> int:
        return sum(outcome.status == "error" for outcome in self.run.outcomes)

    @cached_property
    def document(self) -> dict[str, Any]:
        statuses = Counter(outcome.status for outcome in self.marks.outcomes)
        scored = len(self.marks.outcomes) - statuses["error"]
        return {
            "model": self.run.model,
            "label": self.label,
            "run": self.run.id,
            "histories": scored,
            "score": self.score,
            "score_interval": self.interval,
            "unparsable": statuses["unparsable"],
            "unparsable_rate": statuses["unparsable"] / scored if scored else None,
            "empty": statuses["empty"],
            "errors": self.errors,
            "usage": self.run.usage,
            "settings": self.run.variant,
            **self.marks.figures,
        }


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    histories: int
    difference: float
    interval: list[float]
    can_be_told_apart: bool


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]  # by label


@dataclass(frozen=True)
class Board:
    """The runs on one data set, split, task, protocol, judge and rule. Nothing is ranked across boards."""

    id: str
    title: str
    settings: dict[str, Any]
    score_name: str
    rows: list[Row]
    ceiling: Row | None  # the answer key, which is not ranked
    comparisons: list[Comparison]
    notes: list[str]

    def row_of(self, run: Run) -> Row:
        return next(row for row in self.rows if row.run.id == run.id)

    @property
    def tables(self) -> list[Table]:
        tables = []
        for title in dict.fromkeys(title for row in self.rows for title in row.marks.tables):
            cells = [(row.label, row.marks.tables.get(title, {})) for row in self.rows]
            columns = list(dict.fromkeys(column for _, own in cells for column in own))
            tables.append(Table(title, columns, [(label, list(map(own.get, columns))) for label, own in cells]))
        return [table for table in tables if any(cell is not None for _, cells in table.rows for cell in cells)]

    @property
    def document(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "task": self.settings["task"],
            "title": self.title,
            "settings": self.settings,
            "models": [row.document for row in self.rows],
            "ceiling": self.ceiling.document if self.ceiling else None,
            "comparisons": list(map(asdict, self.comparisons)),
            "notes": self.notes,
        }


def boards_of(results: Path) -> list[Board]:
    by_board = defaultdict(list)
    for run in load_runs(results):
        by_board[run.board_id].append(run)
    boards = [_board(own, load_ceiling(results, board_id)) for board_id, own in by_board.items()]
    return sorted(boards, key=lambda board: (list(TASKS).index(board.settings["task"]), board.title, board.id))


def _board(runs: list[Run], key: Run | None) -> Board:
    settings = runs[0].board
    task = task_named(settings["task"])
    summary = task.summarise(runs)
    labels = Counter(run.label for run in runs)
    rows = [
        # The same name may also have been asked through a server.
        Row(run, f"{run.label} (predictions)" if labels[run.label] > 1 and not run.usage else run.label, marks)
        for run, marks in zip(runs, summary.marks, strict=True)
    ]
    rows.sort(key=lambda row: (row.errors > 0, -(row.score or 0), row.label))
    ceiling = Row(key, f"{key.model} (ceiling)", task.summarise([key]).marks[0]) if key else None
    is_beaten = ceiling and round(rows[0].score or 0, 3) > round(ceiling.score or 1, 3)
    split = "" if settings["split"] == "all" else f" {settings['split']} split,"
    return Board(
        id=runs[0].board_id,
        title=f"{settings['data']},{split} {settings['histories']:,} histories; {summary.setup}",
        settings=settings,
        score_name=summary.score_name,
        rows=rows,
        ceiling=ceiling,
        comparisons=[own for pair in itertools.combinations(rows, 2) if (own := _compare(*pair))],
        notes=[
            *[run.labels.in_words for run in runs if run.labels][:1],
            *summary.notes,
            *(
                [f"{rows[0].label} beats the answer key, so this setup rewards more than being right."]
                if is_beaten
                else []
            ),
            *(
                f"{row.label} has {row.errors:,} unscored histories and is listed last. Evaluate it again."
                for row in rows
                if row.errors
            ),
        ],
    )


def _compare(first: Row, second: Row) -> Comparison | None:
    shared = [user for user in first.marks.scores if user in second.marks.scores]
    if not shared:
        return None
    differences = [first.marks.scores[user] - second.marks.scores[user] for user in shared]
    cohorts = [first.cohorts[user] for user in shared]
    low, high = clustered_interval(differences, cohorts, bounds=(-1, 1))
    is_clear = len(set(cohorts)) >= _COHORTS_TO_TELL_APART and (low > 0 or high < 0)
    return Comparison(first.label, second.label, len(shared), fmean(differences), [low, high], is_clear)
