"""The gate: is a new run worse than a base, on the same histories?"""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gist_data.display.pages import render
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.boards.both_ways import both_ways
from gist_data.evaluation.boards.faults import compare_faults
from gist_data.evaluation.boards.finding import Finder
from gist_data.evaluation.boards.marking import marks_of, pooled_marker_of
from gist_data.evaluation.boards.rows import Row
from gist_data.evaluation.boards.scorecard import Scorecard
from gist_data.evaluation.boards.verdict import DEFAULT_DROP, Difference
from gist_data.evaluation.reported import notes_on_reported_models
from gist_data.evaluation.results import Run, RunHeader
from gist_data.evaluation.stored.folder import run_path
from gist_data.release.diff import changes

FAILING_VERDICTS = ("worse", "inconclusive", "incomplete")
_MOVED_SHOWN = 5
_MEASURES = ("score", "precision", "recall", "cost", "tokens", "latency")


def compare_runs(
    results: Path, base: str, new: str, margin: float, gates: Mapping[str, float] | None = None
) -> dict[str, Any]:
    """`gates` has the rise that is allowed in each rate of faults that should decide the verdict too."""
    if not 0 <= margin < 1:
        raise GistError("The margin is a difference in score, from 0 to under 1, such as 0.02.")
    finder = Finder(results)
    before, after = _rows(finder, results, base, new)
    users = [user for user in after.marks.scores if user in before.marks.scores]
    difference = _difference(before, after, users)
    by_segment = {
        name: _difference(before, after, [user for user in members if user in before.marks.scores])
        for name, members in after.marks.histories_by_segment.items()
    }
    # A baseline's file stays valid, whatever has been tried under its name since.
    must_be_latest = [after] if finder.is_file(base) else [before, after]
    if stale := next((row for row in must_be_latest if finder.has_failed_since(row.run)), None):
        verdict = "incomplete"
        reason = f"The last run of {_as_text(stale.label)} failed, and this is an older one. Evaluate it again."
    else:
        verdict, reason = _verdict(before, after, difference, margin)
    faults = compare_faults(before, after, gates or {})
    if verdict != "incomplete" and (risen := [name for name, fault in faults.items() if fault["has_failed"]]):
        causes = [reason] if verdict == "worse" else []
        causes += [f"The rate of `{name}` rose by more than {faults[name]['allowed']:g}." for name in risen]
        verdict, reason = "worse", " ".join(causes)
    histories_needed = None
    if difference and verdict == "inconclusive" and not (before.reach or after.reach):
        histories_needed = difference.histories_needed(margin)
    sides = {"base": _side(before), "new": _side(after)}
    document = {
        "verdict": verdict,
        "reason": reason,
        **_figures(difference),
        "margin": margin,
        "detectable": difference.detectable if difference else None,
        "histories_needed": histories_needed,
        "data": after.run.board["data"],
        **sides,
        "differences": {name: _minus(sides["new"][name], sides["base"][name]) for name in _MEASURES},
        "faults": faults,
        "segments": {name: _figures(segment) for name, segment in by_segment.items() if segment},
        "moved": _moved(before, after, users),
        **({"both_ways": _both_ways(before, after, results)} if after.run.is_real else {}),
        "warnings": [
            *_judge_warnings(after.run),
            *notes_on_reported_models([(row.label, row.run) for row in (before, after)], _as_text),
        ],
    }
    for message in document["warnings"]:
        warn(message)
    return document | {"markdown": render("comparison.md", **document, as_text=_as_text)}


def _both_ways(before: Row, after: Row, results: Path) -> dict[str, Any] | None:
    return next((pair.document for pair in both_ways([after, before], results)), None)


def _judge_warnings(run: RunHeader) -> list[str]:
    check = run.judge_check
    if check is None or not check.is_weak:
        return []
    return [check.model_copy(update={"error": check.error and _as_text(check.error)}).in_words]


def _rows(finder: Finder, results: Path, base: str, new: str) -> list[Row]:
    bases, news = finder.runs_named(base), finder.runs_named(new)
    pair = [finder.latest(base, bases), finder.latest(new, news)]
    if pair[0].board_id != pair[1].board_id:
        older = [run for run in news if run.board_id == pair[0].board_id]
        older += [run for run in bases if run.board_id == pair[1].board_id]
        hint = f" To compare an older run, name its file: {run_path(results, older[0])}." if older else ""
        raise GistError(
            f"The latest runs of {base} and {new} were measured differently, so their histories cannot be paired: "
            f"{_differences(*pair)}. Evaluate both on one release, with the same -n and other options.{hint}"
        )
    board = [*pair, *(run for run in finder.boards[pair[0].board_id] if run.id not in {pair[0].id, pair[1].id})]
    marker = pooled_marker_of(board, board)
    return [Row(Scorecard.of(run, marks_of(run, marker)), run.label) for run in pair]


def _differences(base: Run, new: Run) -> str:
    return ", ".join(f"{name} ({old} and {in_new})" for name, (old, in_new) in changes(base.board, new.board).items())


def _difference(before: Row, after: Row, users: list[str]) -> Difference | None:
    if not users:
        return None
    differences = np.array([[after.marks.scores[user] - before.marks.scores[user] for user in users]])
    [difference] = Difference.of_each(differences, [after.marks.cohorts[user] for user in users])
    return difference.widened_by(math.hypot(before.reach, after.reach))


def _figures(difference: Difference | None) -> dict[str, Any]:
    if difference is None:
        return {"difference": None, "interval": None, "histories": 0}
    return {
        "difference": difference.mean,
        "interval": [difference.low, difference.high],
        "histories": difference.histories,
    }


def _verdict(before: Row, after: Row, difference: Difference | None, margin: float) -> tuple[str, str]:
    sides = (("new", after), ("base", before))
    for side, row in sides:
        if row.unscored:
            return "incomplete", f"The {side} run has {row.unscored:,} unscored histories. Evaluate it again."
    if difference is None:
        return "incomplete", "No history has a score in both runs. A pooled oracle needs three models."
    verdict = difference.verdict(margin)
    if verdict == "worse":
        return verdict, "The interval lies below 0, and the drop is larger than the margin."
    for side, row in sides:
        if row.marks.is_mostly_unreadable:
            return "incomplete", f"Most answers of the {side} run could not be read. Check the form of its answers."
    if verdict == "inconclusive" and (before.reach or after.reach):
        return verdict, (
            f"Whole repeats of the {'new' if after.reach else 'base'} run differ from each other, so a drop of "
            f"{margin or DEFAULT_DROP:g} cannot be ruled out. Evaluate it with more --repeats."
        )
    if verdict == "inconclusive":
        return verdict, (
            f"These {difference.histories:,} histories cannot rule out a drop of {margin or DEFAULT_DROP:g}. "
            f"About {difference.histories_needed(margin):,} histories would do. "
            "Evaluate both runs with a higher -n or --split all, or on a larger release."
        )
    if verdict == "better":
        return verdict, "The interval lies above 0, and the gain is larger than the margin."
    is_sure = difference.low > 0 or difference.high < 0
    return verdict, "The difference is within the margin." if is_sure else "The interval holds 0."


def _side(row: Row) -> dict[str, Any]:
    figures, usage = row.document, row.run.usage
    return {
        **{name: figures[name] for name in ("label", "score", "score_interval", "unparsable", "errors", "refused")},
        "precision": figures.get("ig_precision"),
        "recall": figures.get("ig_recall", figures.get("recall")),
        "cost": usage.get("cost"),
        "tokens": usage["input_tokens"] + usage["output_tokens"] if row.run.is_of_a_chat_model else None,
        "latency": usage.get("latency"),
        "repeats": figures.get("repeats"),
        "reported_models": usage.get("reported_models", {}),
    }


def _minus(new: float | None, base: float | None) -> float | None:
    return None if new is None or base is None else new - base


def _moved(before: Row, after: Row, users: list[str]) -> list[dict[str, Any]]:
    """Returns the histories with the largest drops, and then those with the largest gains."""
    old, new = before.marks.scores, after.marks.scores
    ordered = sorted(users, key=lambda user: (new[user] - old[user], user))
    drops = [user for user in ordered[:_MOVED_SHOWN] if new[user] < old[user]]
    gains = [user for user in ordered[::-1][:_MOVED_SHOWN] if new[user] > old[user]]
    return [
        {"history": user, "base": old[user], "new": new[user], "difference": new[user] - old[user]}
        for user in drops + gains
    ]


def _as_text(text: str) -> str:
    """Puts the text in a code span, where Markdown makes no link, mention or markup of it, and no table breaks."""
    return "`" + re.sub(r"[`<>]", "'", " ".join(text.split())).replace("\\", "/").replace("|", r"\|") + "`"
