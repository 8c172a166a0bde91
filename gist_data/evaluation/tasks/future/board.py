"""Scores stored runs of the future task."""

from collections.abc import Sequence
from statistics import fmean

from gist_data.evaluation.results import Outcome, Run
from gist_data.evaluation.task import MarkedRun, Marks, Summary
from gist_data.evaluation.tasks.future.outcome import FutureOutcome

CELLS = ("unseen cohorts, after", "unseen cohorts, before", "train cohorts, after", "train cohorts, before")
_MEANINGS = {
    "NDCG": "How near the top the model's queries or ranking put the items that a history goes on to like.",
    "recall": "The share of those items that it retrieves at all.",
}


def summarise(runs: Sequence[MarkedRun]) -> Summary:
    first, notes = runs[0], []
    if not any(cell.endswith("after") for cell in first.figures["cells"]):
        notes.append("With no next window, the first three quarters of each history predict its last.")
    if not first.run.is_real:
        notes.append("A release is easier here than its users, and may rank models otherwise. Check with --real.")
    return Summary(
        f"the future task at k = {first.run.board['k']}",
        score_name="NDCG",
        notes=notes,
        meanings=_MEANINGS,
        why_below_1="its queries are at most ten of the items' texts, and each also retrieves other items",
    )


def marks_of(run: Run) -> Marks:
    """Ranks the run by its NDCG in the hardest cell that the split has."""
    by_cell: dict[str, list[Outcome]] = {}
    for cell in CELLS:
        outcomes: list[Outcome] = [outcome for outcome in run.outcomes_of(FutureOutcome) if outcome.cell == cell]
        if outcomes:
            by_cell[cell] = outcomes
    hardest = next(iter(by_cell.values()), [])
    slices = _means(hardest)
    recall, ndcg = slices.pop("recall", None), slices.pop("ndcg", None)
    cells = {}
    for cell, outcomes in by_cell.items():
        means = _means(outcomes)
        cells[cell] = {"recall": means.get("recall"), "ndcg": means.get("ndcg")}
    return Marks(
        outcomes=hardest,
        scores={outcome.user_id: outcome.scores["ndcg"] for outcome in hardest if outcome.scores},
        figures={"recall": recall, "ndcg": ndcg, "cells": cells, "recall_by_slice": slices},
        columns={"recall": recall},
        tables={
            "NDCG around the cut-off": {cell: figures["ndcg"] for cell, figures in cells.items()},
            "Recall around the cut-off": {cell: figures["recall"] for cell, figures in cells.items()},
            "Recall after the cut-off": {**slices},
        },
        parts={outcome.user_id: {"recall": outcome.scores["recall"]} for outcome in hardest if outcome.scores},
    )


def _means(outcomes: list[Outcome]) -> dict[str, float]:
    names = sorted({name for outcome in outcomes for name in outcome.scores})
    return {name: fmean(outcome.scores[name] for outcome in outcomes if name in outcome.scores) for name in names}
