"""Turns stored runs into boards: ranked rows, intervals, paired differences and slices."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import Any

import numpy as np

from gist_data.evaluation.citations import REASONS
from gist_data.evaluation.future import CELLS
from gist_data.evaluation.interests import POOLED
from gist_data.evaluation.intervals import clustered_interval
from gist_data.evaluation.metrics import Scores, groundedness, score
from gist_data.evaluation.results import Outcome, Run
from gist_data.evidence import UNASSIGNED

LEADERBOARD_FORMAT = 1
MODELS_FOR_A_POOLED_ORACLE = 3
METRICS = {
    "ig_precision": "ig_precision",
    "ig_recall": "ig_recall",
    "ig_f1": "ig_f1",
    "is": "specificity",
    "score": "score",
}

Headline = dict[str, tuple[str, float]]  # by history: its cohort, and the value that ranks the run


def boards_of(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """One board for each data set, split, protocol, judge and rule. Nothing is ranked across boards."""
    by_board = defaultdict(list)
    for run in runs:
        by_board[run.board_id].append(run)
    boards = [_board(board_id, own) for board_id, own in by_board.items()]
    return sorted(boards, key=lambda board: (board["task"] == "future", board["title"], board["id"]))


def _board(board_id: str, runs: list[Run]) -> dict[str, Any]:
    settings = runs[0].board
    if settings["task"] == "future":
        summaries = list(map(_future_row, runs))
    else:
        scorer = _scorer(runs)
        summaries = [_interests_row(run, scorer) for run in runs]
    labels = Counter(run.label for run in runs)
    for row, _ in summaries:
        if labels[row["label"]] > 1 and not row["usage"]:  # the same name was also asked through a server
            row["label"] += " (predictions)"
    summaries.sort(key=lambda summary: (summary[0]["errors"] > 0, -(summary[0]["score"] or 0), summary[0]["label"]))
    rows = [row for row, _ in summaries]
    return {
        "id": board_id,
        "task": settings["task"],
        "title": _title(settings),
        "settings": settings,
        "models": rows,
        "comparisons": [
            comparison
            for first, second in itertools.combinations(summaries, 2)
            if (comparison := _compare(*first, *second))
        ],
        "notes": _notes(runs, rows),
    }


def _title(settings: dict[str, Any]) -> str:
    split = "" if settings["split"] == "all" else f" {settings['split']} split,"
    scope = f"{settings['data']},{split} {settings['histories']:,} histories"
    if settings["task"] == "future":
        return f"{scope}; the future task at k = {settings['k']}"
    return f"{scope}; {settings['protocol']} protocol, {settings['oracle']} oracle, judged by {settings['judge']}"


def _scorer(runs: list[Run]) -> Callable[[Outcome], Scores] | None:
    """None while a pooled oracle has too few models to exist."""
    settings = runs[0].board
    if settings["protocol"] == "strict":
        return lambda outcome: score(outcome.claims, oracle_size=len(outcome.oracle), oracle=outcome.oracle)
    if settings["oracle"] != POOLED:
        return lambda outcome: score(outcome.claims, oracle_size=len(outcome.oracle))
    if len({run.model for run in runs}) < MODELS_FOR_A_POOLED_ORACLE:
        return None
    pooled: dict[str, set[int | str]] = defaultdict(set)
    for outcome in (outcome for run in runs for outcome in run.outcomes):
        pooled[outcome.user_id] |= {
            claim.interest.casefold() if claim.category_id is None else claim.category_id
            for claim in outcome.claims
            if claim.is_verified and claim.category_id != UNASSIGNED
        }
    return lambda outcome: score(outcome.claims, oracle_size=len(pooled[outcome.user_id]))


def _common_fields(run: Run, outcomes: list[Outcome], headline: Headline) -> dict[str, Any]:
    statuses = Counter(outcome.status for outcome in outcomes)
    scored = len(outcomes) - statuses["error"]
    cohorts, values = [cohort for cohort, _ in headline.values()], [value for _, value in headline.values()]
    return {
        "model": run.model,
        "label": run.label,
        "run": run.id,
        "histories": scored,
        "score": fmean(values) if values else None,
        "score_interval": clustered_interval(values, cohorts) if values else None,
        "unparsable": statuses["unparsable"],
        "unparsable_rate": statuses["unparsable"] / scored if scored else None,
        "empty": statuses["empty"],
        "errors": sum(outcome.status == "error" for outcome in run.outcomes),
        "usage": run.usage,
        "settings": run.variant,
    }


def _interests_row(run: Run, scorer: Callable[[Outcome], Scores] | None) -> tuple[dict[str, Any], Headline]:
    scored = [(outcome, scorer(outcome)) for outcome in run.outcomes if scorer and outcome.status != "error"]
    headline = {outcome.user_id: (outcome.cohort, scores.score) for outcome, scores in scored}

    def summary(statistic: Callable[[list[float]], float]) -> dict[str, float | None]:
        return {
            name: statistic([getattr(own, field) for _, own in scored]) if scored else None
            for name, field in METRICS.items()
        }

    failures = Counter(reason for outcome in run.outcomes for reason in _reasons(outcome))
    row = {
        **_common_fields(run, run.outcomes, headline),
        **summary(fmean),
        "median": summary(median),
        "left_out": run.left_out,
        "replies": sum(outcome.replies for outcome in run.outcomes),
        "unparsable_replies": sum(outcome.unparsable_replies for outcome in run.outcomes),
        "interests": sum(len({claim.interest for claim in outcome.claims}) for outcome in run.outcomes),
        "failures": {reason: failures[reason] for reason in REASONS},
        "score_by_length": _by_length(run, scored),
        "recall_by_evidence": _by_evidence(
            [outcome for outcome, _ in scored] if run.board["oracle"] == "frozen" else []
        ),
        "judge_usage": run.judge_usage,
    }
    return row, headline


def _reasons(outcome: Outcome) -> list[str]:
    """One for each interest that is verified in none of its categories."""
    verified = {claim.interest for claim in outcome.claims if claim.is_verified}
    return list(
        {
            claim.interest: claim.reason for claim in outcome.claims if claim.reason and claim.interest not in verified
        }.values()
    )


def _by_length(run: Run, scored: list[tuple[Outcome, Scores]]) -> dict[str, float | None]:
    """Thirds of the board's histories."""
    lengths = np.array([outcome.events for outcome in run.outcomes])
    tops = np.unique(np.quantile(lengths, [1 / 3, 2 / 3, 1], method="lower"))
    slices = {}
    for low, high in zip([lengths.min(), *(tops[:-1] + 1)], tops, strict=True):
        values = [scores.score for outcome, scores in scored if low <= outcome.events <= high]
        slices[f"{low:,} to {high:,} events"] = fmean(values) if values else None
    return slices


def _by_evidence(outcomes: list[Outcome]) -> dict[str, float | None]:
    found: dict[str, list[float]] = {"explicit": [], "implicit": []}
    for outcome in outcomes:
        grounded = groundedness(outcome.claims)
        for category in outcome.oracle:
            found["explicit" if category in outcome.explicit_oracle else "implicit"].append(grounded.get(category, 0))
    return {kind: fmean(values) if values else None for kind, values in found.items()}


def _future_row(run: Run) -> tuple[dict[str, Any], Headline]:
    """Ranked by NDCG in the hardest cell that the split has."""
    cells = {cell: own for cell in CELLS if (own := [outcome for outcome in run.outcomes if outcome.cell == cell])}

    def means(outcomes: list[Outcome]) -> dict[str, float]:
        names = sorted({name for outcome in outcomes for name in outcome.retrieval})
        return {
            name: fmean(outcome.retrieval[name] for outcome in outcomes if name in outcome.retrieval) for name in names
        }

    hardest = next(iter(cells.values()), [])
    headline = {
        outcome.user_id: (outcome.cohort, outcome.retrieval["ndcg"]) for outcome in hardest if outcome.retrieval
    }
    slices = means(hardest)
    row = {
        **_common_fields(run, hardest, headline),
        "recall": slices.pop("recall", None),
        "ndcg": slices.pop("ndcg", None),
        "cells": {cell: {name: means(own).get(name) for name in ("recall", "ndcg")} for cell, own in cells.items()},
        "recall_by_slice": slices,
    }
    return row, headline


def _compare(
    first: dict[str, Any], firsts: Headline, second: dict[str, Any], seconds: Headline
) -> dict[str, Any] | None:
    shared = [user for user in firsts if user in seconds]
    if not shared:
        return None
    differences = [firsts[user][1] - seconds[user][1] for user in shared]
    low, high = clustered_interval(differences, [firsts[user][0] for user in shared], bounds=(-1, 1))
    cohorts = len({firsts[user][0] for user in shared})
    return {
        "first": first["label"],
        "second": second["label"],
        "histories": len(shared),
        "difference": fmean(differences),
        "interval": [low, high],
        "can_be_told_apart": cohorts >= 6 and (low > 0 or high < 0),  # five agree by chance one time in sixteen
    }


def _notes(runs: list[Run], rows: list[dict[str, Any]]) -> list[str]:
    settings, notes = runs[0].board, []
    if labels := next((run.labels for run in runs if run.labels), None):
        notes.append(labels.in_words)
    if runs[0].left_out:
        notes.append(f"{runs[0].left_out:,} histories have an empty oracle and are left out.")
    if settings.get("oracle") == POOLED:
        notes.append(
            "The oracle is pooled from these models, so adding one changes the others' scores."
            if len({run.model for run in runs}) >= MODELS_FOR_A_POOLED_ORACLE
            else f"A pooled oracle needs {MODELS_FOR_A_POOLED_ORACLE} models. "
            "Evaluate more into this folder, or give --oracle FILE."
        )
    notes += [
        f"{row['label']} has {row['errors']:,} unscored histories and is listed last. Evaluate it again."
        for row in rows
        if row["errors"]
    ]
    notes += [f"{run.model} judged its own answers." for run in runs if run.model == settings.get("judge")]
    return notes
