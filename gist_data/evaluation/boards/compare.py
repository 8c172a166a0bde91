"""The gate: is a new run worse than a base, on the same histories?"""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from gist_data.display.pages import render
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.boards.finding import Finder
from gist_data.evaluation.boards.rows import Row
from gist_data.evaluation.intervals import COHORTS_TO_TELL_APART, paired_intervals
from gist_data.evaluation.results import Run
from gist_data.evaluation.store import started_path
from gist_data.evaluation.tasks import task_named
from gist_data.release.diff import changes

FAILING_VERDICTS = ("worse", "incomplete")
_MOVED_SHOWN = 5
_HALF_WIDTHS_TO_DETECT = 2.8 / 1.96  # for 80% power
_UNSEEN_COHORTS = 3  # so many in as large a sample may differ, though none did in this one


def compare_runs(results: Path, base: str, new: str, margin: float) -> dict[str, Any]:
    if not 0 <= margin < 1:
        raise GistError("The margin is a difference in score, from 0 to under 1, such as 0.02.")
    before, after = _rows(results, base, new)
    users = [user for user in after.marks.scores if user in before.marks.scores]
    paired = _paired(before, after, users)
    by_segment = {
        name: [own for own in members if own in before.marks.scores]
        for name, members in after.histories_by_segment.items()
    }
    verdict, reason = _verdict(before, after, paired, margin)
    if stopped := next((name for name in (base, new) if started_path(results, name).exists()), None):
        verdict, reason = (
            "incomplete",
            f"The last run of {stopped} stopped, and this is an older one. Evaluate it again.",
        )
    cohorts = len({after.outcomes[user].cohort for user in users})
    detectable = _detectable(paired, cohorts)
    document = {
        "verdict": verdict,
        "reason": reason,
        **paired,
        "margin": margin,
        "detectable": detectable,
        "data": after.run.board["data"],
        "base": _side(before),
        "new": _side(after),
        "segments": {name: _paired(before, after, members) for name, members in by_segment.items() if members},
        "moved": _moved(before, after, users),
        "warnings": _warnings(len(users), cohorts, detectable, margin) if users else [],
    }
    for message in document["warnings"]:
        warn(message)
    return document | {"markdown": render("comparison.md", **document, as_text=_as_text)}


def verdict_of(difference: float, interval: list[float], margin: float) -> str:
    if interval[1] < 0 and difference < -margin:
        return "worse"
    return "better" if interval[0] > 0 and difference > margin else "no_difference"


def _rows(results: Path, base: str, new: str) -> list[Row]:
    finder = Finder(results)
    bases, news = finder.runs_named(base), finder.runs_named(new)
    boards = {run.board_id for run in bases} & {run.board_id for run in news}
    if not boards:
        raise GistError(
            f"{base} and {new} were measured differently, so their histories cannot be paired: "
            f"{_differences(bases[0], news[0])}. Evaluate both on one release with the same options."
        )
    pair = [
        finder.only(name, [run for run in runs if run.board_id in boards])
        for name, runs in ((base, bases), (new, news))
    ]
    if others := [run for run in news if run.board_id not in boards]:
        warn(f"Another run of {new} is not compared, since it differs in {_differences(pair[1], others[0])}.")
    # A pooled oracle comes from all of the board's runs.
    others = [run for run in finder.boards[pair[0].board_id] if run.id not in {own.id for own in pair}]
    marks = task_named(pair[0].board["task"]).summarise([*pair, *others]).marks
    return [Row(run, run.label, own) for run, own in zip(pair, marks, strict=False)]


def _differences(base: Run, new: Run) -> str:
    return ", ".join(f"{name} ({old} and {own})" for name, (old, own) in changes(base.board, new.board).items())


def _paired(before: Row, after: Row, users: list[str]) -> dict[str, Any]:
    if not users:
        return {"difference": None, "interval": None, "histories": 0}
    differences = np.array([[after.marks.scores[user] - before.marks.scores[user] for user in users]])
    [interval] = paired_intervals(differences, [after.outcomes[user].cohort for user in users]).tolist()
    return {"difference": float(differences.mean()), "interval": interval, "histories": len(users)}


def _verdict(before: Row, after: Row, paired: dict[str, Any], margin: float) -> tuple[str, str]:
    for side, row in (("base", before), ("new", after)):
        if row.unscored:
            return "incomplete", f"The {side} run has {row.unscored:,} unscored histories. Evaluate it again."
    if not paired["histories"]:
        return "incomplete", "No history has a score in both runs. A pooled oracle needs three models."
    verdict = verdict_of(paired["difference"], paired["interval"], margin)
    for side, row in (("new", after), ("base", before)):
        if verdict == "no_difference" and row.document["unparsable"] == row.document["histories"]:
            return "incomplete", f"No answer of the {side} run could be read. Check the form of its answers."
    is_sure = paired["interval"][0] > 0 or paired["interval"][1] < 0
    return verdict, {
        "worse": "The interval lies below 0, and the drop is larger than the margin.",
        "better": "The interval lies above 0, and the gain is larger than the margin.",
        "no_difference": "The difference is within the margin." if is_sure else "The interval holds 0.",
    }[verdict]


def _detectable(paired: dict[str, Any], cohorts: int) -> float | None:
    if not cohorts:
        return None
    low, high = paired["interval"]
    return min(max(_HALF_WIDTHS_TO_DETECT * (high - low) / 2, _UNSEEN_COHORTS / cohorts), 1)


def _warnings(histories: int, cohorts: int, detectable: float | None, margin: float) -> list[str]:
    fix = "Evaluate more, with a higher -n or --split all, or build a larger release."
    if cohorts < COHORTS_TO_TELL_APART:
        return [f"The sample is too small: with under {COHORTS_TO_TELL_APART} cohorts no run can be found worse. {fix}"]
    if margin and detectable and detectable > margin:
        needed = math.ceil(histories * (detectable / margin) ** 2)
        return [
            f"The sample is too small to see the margin of {margin:g}: these {histories:,} histories show a drop of "
            f"about {detectable:.3f} or more, and it takes up to {needed:,}. {fix}"
        ]
    return []


def _side(row: Row) -> dict[str, Any]:
    return {
        name: row.document[name] for name in ("label", "score", "score_interval", "unparsable", "errors", "refused")
    }


def _moved(before: Row, after: Row, users: list[str]) -> list[dict[str, Any]]:
    """The largest drops, and then the largest gains."""
    old, new = before.marks.scores, after.marks.scores
    ordered = sorted(users, key=lambda user: (new[user] - old[user], user))
    drops = [user for user in ordered[:_MOVED_SHOWN] if new[user] < old[user]]
    gains = [user for user in ordered[::-1][:_MOVED_SHOWN] if new[user] > old[user]]
    return [
        {"history": user, "base": old[user], "new": new[user], "difference": new[user] - old[user]}
        for user in drops + gains
    ]


def _as_text(text: str) -> str:
    """In a code span, where Markdown makes no link, mention or markup of it, and which a table's row survives."""
    return "`" + re.sub(r"[`<>]", "'", " ".join(text.split())).replace("\\", "/").replace("|", r"\|") + "`"
