"""Prints leaderboards."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gist_data.cli.common import show, show_table
from gist_data.display.pages import format_cell, format_score

if TYPE_CHECKING:
    from gist_data.evaluation.boards.leaderboard import Board
    from gist_data.evaluation.boards.pairs import Comparison
    from gist_data.evaluation.boards.rows import Row


def show_board(board: "Board", *, in_detail: bool = False) -> None:
    from gist_data.evaluation.boards.leaderboard import REPEATS_TABLE, SEGMENTS_TABLE

    show(board.title, style="bold")
    rows = board.rows
    ranking = [[board.shown_rank(row), *_ranked_cells(row)] for row in rows]
    show_table(
        ("rank", "model", board.score_name, "95% interval", *rows[0].marks.columns),
        ranking,
        text_columns=(0, 1),
        footer=["", *_ranked_cells(board.ceiling)] if board.ceiling else (),
    )
    for table in board.tables:
        if in_detail or table.title in (SEGMENTS_TABLE, REPEATS_TABLE):
            show_table(
                (table.title, *table.columns), ([label, *map(format_cell, cells)] for label, cells in table.rows)
            )
    if any(row.run.usage or row.run.judge_usage or row.document["unparsable"] or row.unscored for row in rows):
        show_table(
            ("model", "unparsable", "empty", "errors", "refused", "tokens in", "tokens out", "cost", "seconds"),
            (cells for row in rows for cells in _usage_rows(row)),
        )
    neighbours = {(first.label, second.label) for first, second in itertools.pairwise(rows)}
    for pair in board.comparisons:
        if not pair.can_be_told_apart and (in_detail or (pair.first, pair.second) in neighbours):
            show(f"{pair.first} and {pair.second} cannot be told apart: {_difference(pair)}.")
    if board.both_ways:
        show_table(
            ("difference", "on real users", "on the release", ""),
            (
                [
                    f"{pair.real.first} minus {pair.real.second}",
                    *map(_difference, (pair.real, pair.release)),
                    pair.in_words,
                ]
                for pair in board.both_ways
            ),
            text_columns=(0, 3),
        )
    for warning in board.warnings:
        show(warning, style="bold yellow")
    for note in board.notes:
        show(note)
    show()


def _difference(pair: "Comparison") -> str:
    low, high = pair.interval
    return f"{pair.difference:+.3f} ({low:+.3f} to {high:+.3f})"


def _ranked_cells(row: "Row") -> list[str]:
    interval = "–".join(map(format_score, row.interval)) if row.interval else "–"
    return [row.label, format_score(row.score), interval, *map(format_cell, row.marks.columns.values())]


def _usage_rows(row: "Row") -> list[list[Any]]:
    def spent(usage: Mapping[str, Any]) -> list[Any]:
        cost = "–" if usage.get("cost") is None else f"{usage['cost']:.4f}"
        return [
            usage.get("input_tokens", "–"),
            usage.get("output_tokens", "–"),
            cost,
            format_score(usage.get("latency")),
        ]

    counts = [row.document[name] for name in ("unparsable", "empty", "errors", "refused")]
    rows = [[row.label, *counts, *spent(row.run.usage)]]
    if row.run.judge_usage:
        rows.append(["  its judge", "", "", "", "", *spent(row.run.judge_usage)])
    return rows
