"""Turns stored runs into boards: ranked rows, with intervals and paired differences."""

import itertools
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gist_data.display.pages import format_interval, format_score
from gist_data.evaluation.boards.both_ways import BothWays, both_ways
from gist_data.evaluation.boards.loading import load_row, rows_by_board
from gist_data.evaluation.boards.marking import marks_of, pooled_marker_of
from gist_data.evaluation.boards.pairs import Comparison, comparisons_of
from gist_data.evaluation.boards.rows import Row, StoredRow
from gist_data.evaluation.boards.scorecard import Scorecard
from gist_data.evaluation.reported import notes_on_reported_models
from gist_data.evaluation.results import Run
from gist_data.evaluation.stored.derived import Derived
from gist_data.evaluation.stored.folder import ceiling_path, unfinished_path
from gist_data.evaluation.stored.runs import read_run
from gist_data.evaluation.task import Cell, MarkedRun, Summary
from gist_data.evaluation.tasks import TASKS, task_named

SEGMENTS_TABLE = "Score by segment"
REPEATS_TABLE = "Repeats"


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
    meanings: dict[str, str]
    rows: list[StoredRow]
    ceiling: Row | None  # the answer key, which is not ranked
    comparisons: list[Comparison]
    notes: list[str]
    warnings: list[str]  # reasons to distrust all of it
    both_ways: list[BothWays]  # on a board of real users

    @property
    def is_real(self) -> bool:
        return self.rows[0].run.is_real

    def row_of(self, run: Run) -> Row:
        """Returns a run's row, also for one that is not on the board, such as a failed attempt or a baseline's file."""
        listed = next((row for row in self.rows if row.marks.document["run"] == run.id), None)
        if listed and run.details and listed.run.details == run.details:
            return listed
        others = [row for row in self.rows if row is not listed]
        marker = pooled_marker_of(
            [run, *(row.run for row in others)], itertools.chain([run], (read_run(row.path) for row in others))
        )
        return Row(Scorecard.of(run, marks_of(run, marker)), listed.label if listed else run.label)

    def shown_rank(self, row: Row) -> str:
        if row.rank is None:
            return "–"
        is_tied = sum(other.rank == row.rank for other in self.rows) > 1
        return f"={row.rank}" if is_tied else str(row.rank)

    @property
    def tables(self) -> list[Table]:
        """Returns the tables below the ranking, but for those that no row has a figure in."""
        tables_by_row = [
            (row.label, {SEGMENTS_TABLE: _segment_cells(row), REPEATS_TABLE: _repeat_cells(row)} | row.marks.tables)
            for row in self.rows
        ]
        titles = dict.fromkeys(title for _, row_tables in tables_by_row for title in row_tables)
        tables = []
        for title in titles:
            cells_by_row = [(label, row_tables.get(title, {})) for label, row_tables in tables_by_row]
            if title == REPEATS_TABLE:
                cells_by_row = [(label, cells) for label, cells in cells_by_row if cells]
            columns = list(dict.fromkeys(column for _, cells in cells_by_row for column in cells))
            rows = [(label, [cells.get(column) for column in columns]) for label, cells in cells_by_row]
            if any(cell is not None for _, cells in rows for cell in cells):
                tables.append(Table(title, columns, rows))
        return tables

    @property
    def document(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "task": self.settings["task"],
            "title": self.title,
            "settings": self.settings,
            "models": [row.document | {"rank": row.rank} for row in self.rows],
            "ceiling": self.ceiling.document if self.ceiling else None,
            "comparisons": list(map(vars, self.comparisons)),
            **({"both_ways": [pair.document for pair in self.both_ways]} if self.is_real else {}),
            "notes": [*self.warnings, *self.notes],
        }


def boards_of(results: Path, derived: Derived | None = None) -> list[Board]:
    derived = derived or Derived(results)
    boards = [_board_of(rows, results, derived) for rows in rows_by_board(results, derived).values()]
    return sorted(boards, key=lambda board: (list(TASKS).index(board.settings["task"]), board.title, board.id))


def _board_of(rows: list[StoredRow], results: Path, derived: Derived) -> Board:
    runs, summary = [row.run for row in rows], _summary_of(rows)
    settings = runs[0].board
    rows.sort(key=lambda row: (row.unscored > 0, not row.marks.is_ranked, -(row.score or 0), row.label))
    ranked = [row for row in rows if row.marks.is_ranked and not row.unscored and row.score is not None]
    comparisons = comparisons_of(ranked, derived)
    times_beaten = Counter(pair.second for pair in comparisons if pair.can_be_told_apart)
    rank = 1
    for row in ranked:
        rank = max(rank, 1 + times_beaten[row.label])  # never better than the row above
        row.rank = rank
    ceiling, about_ceiling = None, []
    if (path := ceiling_path(results, runs[0].board_id)).exists():
        ceiling = load_row(path, derived)
        ceiling.label = f"{ceiling.run.model} (ceiling)"
        about_ceiling.append(_ceiling_in_words(ceiling, _summary_of([ceiling]).why_below_1))
    split = "" if settings["split"] == "all" or runs[0].is_real else f" {settings['split']} split,"
    return Board(
        id=runs[0].board_id,
        title=f"{settings['data']},{split} {settings['histories']:,} histories; {summary.setup}",
        settings=settings,
        score_name=summary.score_name,
        meanings=summary.meanings,
        rows=rows,
        ceiling=ceiling,
        comparisons=comparisons,
        notes=[
            *about_ceiling,
            *[run.labels.in_words for run in runs if run.labels][:1],
            *summary.notes,
            *_notes(rows, ceiling, results),
            *notes_on_reported_models([(row.label, row.run) for row in rows]),
        ],
        warnings=summary.warnings,
        both_ways=both_ways(rows, results),
    )


def _summary_of(rows: list[StoredRow]) -> Summary:
    marked_runs = [MarkedRun(row.run, row.marks.figures, row.marks.tallies) for row in rows]
    return task_named(rows[0].run.board["task"]).summarise(marked_runs)


def _ceiling_in_words(ceiling: Row, why_below_1: str) -> str:
    opening = f"The ceiling, {format_score(ceiling.score)}, is the score of an answer that is copied from the truth"
    if why_below_1 and round(ceiling.score or 0, 3) < 1:
        return f"{opening}; it is below 1 because {why_below_1}."
    return f"{opening}."


def _notes(rows: list[StoredRow], ceiling: Row | None, results: Path) -> list[str]:
    notes = []
    if ceiling and not rows[0].unscored and round(rows[0].score or 0, 3) > round(ceiling.score or 1, 3):
        notes.append(f"{rows[0].label} beats the answer key, so this setup rewards more than being right.")
    if any("repeats" in row.document for row in rows):
        notes.append(
            "With repeats, a history's score is the mean of its answers, and its page shows the first. A spread is a "
            "standard deviation, and counts cover all answers."
        )
    for row in rows:
        if row.reach:
            notes.append(f"Whole repeats of {row.label} differ by more than chance, so its intervals are wider.")
        if row.unscored:
            notes.append(f"{row.label} has {row.unscored:,} unscored histories and is not ranked. Evaluate it again.")
        if row.marks.is_mostly_unreadable:
            notes.append(f"Most answers of {row.label} could not be read, so it passes no gate.")
        if unfinished_path(results, row.run).exists():
            notes.append(f"The latest run of {row.label} left histories unscored, so an earlier one is shown.")
        if refused := row.run.sent.get("refused_options"):
            notes.append(f"{row.label} was asked without {' and '.join(refused)}, which its server refuses.")
    return notes


def _segment_cells(row: Row) -> dict[str, Cell]:
    return {
        name: f"{segment['score']:.3f} ({format_interval(segment['score_interval'])})"
        for name, segment in row.segments.items()
    }


def _repeat_cells(row: Row) -> dict[str, Cell]:
    if not (repeats := row.document.get("repeats")):
        return {}
    return {
        "repeats": repeats["count"],
        "lowest": min(repeats["scores"]),
        "highest": max(repeats["scores"]),
        "spread": repeats["spread"],
        "spread in a history": repeats["history_spread"],
        "histories that changed": f"{repeats['changed_histories']:.0%}",
    }
