"""Prints leaderboards."""

import itertools
from typing import TYPE_CHECKING, Any

from gist_data.cli.common import show, show_table
from gist_data.display.pages import format_cell, format_score

if TYPE_CHECKING:
    from gist_data.evaluation.boards.leaderboard import Board, Row


def show_board(board: "Board", *, in_detail: bool = False) -> None:
    show(board.title, style="bold")
    rows = board.rows
    ranking = list(map(_ranked_cells, rows))
    show_table(
        ("model", board.score_name, "95% interval", *rows[0].marks.columns),
        ranking,
        footer=_ranked_cells(board.ceiling) if board.ceiling else (),
    )
    if in_detail:
        for table in board.tables:
            show_table((table.title, *table.columns), ([label, *map(format_cell, own)] for label, own in table.rows))
    if any(row.run.usage or row.run.judge_usage or row.document["unparsable"] or row.errors for row in rows):
        show_table(
            ("model", "unparsable", "empty", "errors", "tokens in", "tokens out", "cost"),
            (cells for row in rows for cells in _usage_rows(row)),
        )
    neighbours = {(first.label, second.label) for first, second in itertools.pairwise(rows)}
    for pair in board.comparisons:
        if not pair.can_be_told_apart and (in_detail or (pair.first, pair.second) in neighbours):
            low, high = pair.interval
            show(
                f"{pair.first} and {pair.second} cannot be told apart: "
                f"{pair.difference:+.3f} ({low:+.3f} to {high:+.3f})."
            )
    for note in board.notes:
        show(note)
    show()


def _ranked_cells(row: "Row") -> list[str]:
    interval = "–".join(map(format_score, row.interval)) if row.interval else "–"
    return [row.label, format_score(row.score), interval, *map(format_cell, row.marks.columns.values())]


def _usage_rows(row: "Row") -> list[list[Any]]:
    def spent(usage: dict[str, Any]) -> list[Any]:
        cost = "–" if usage.get("cost") is None else f"{usage['cost']:.4f}"
        return [usage.get("input_tokens", "–"), usage.get("output_tokens", "–"), cost]

    rows = [[row.label, row.document["unparsable"], row.document["empty"], row.errors, *spent(row.run.usage)]]
    if row.run.judge_usage:
        rows.append(["  its judge", "", "", "", *spent(row.run.judge_usage)])
    return rows
