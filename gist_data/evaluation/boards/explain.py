"""Gathers everything about one history in one run."""

import datetime
from pathlib import Path
from typing import Any

from gist_data.errors import GistError, suggest
from gist_data.evaluation.boards.finding import Finder
from gist_data.evaluation.boards.marking import marks_of, pooled_marker_of
from gist_data.evaluation.stored.details import read_detail
from gist_data.evaluation.task import Marks
from gist_data.evaluation.tasks import task_named


def explain_history(results: Path, model: str, history: str) -> dict[str, Any]:
    finder = Finder(results)
    named = finder.runs_named(model)
    runs = [run for run in named if any(outcome.user_id == history for outcome in run.outcomes)]
    if not runs:
        known = dict.fromkeys(outcome.user_id for run in named for outcome in run.outcomes)
        raise GistError(f"{model} was not asked about a history '{history}'. {suggest(history, known)}")
    run = finder.latest(model, runs)
    board = [run, *(other for other in finder.boards[run.board_id] if other.id != run.id)]
    marks = marks_of(run, pooled_marker_of(board, board))
    detail = read_detail(results, run, history)
    events = [_event(*event) for event in detail.events]
    texts = {event["item_id"]: event["text"] for event in events}
    fields = detail.model_dump()
    for claim in (*fields["claims"], *fields["dislikes"]):
        claim["citations"] = [
            {"item_id": item, "verdict": verdict, "text": texts.get(item)} for item, verdict in claim["citations"]
        ]
    for uncited in fields.get("uncited", ()):
        uncited["items"] = [{"item_id": item, "text": texts.get(item)} for item in uncited.pop("item_ids")]
    kept = set(fields.pop("kept_items", ()))
    for probe in fields.get("probes", ()):
        probe["events"] = [event | {"is_planted": False} for event in events if event["item_id"] in kept]
        for place, *event in probe.pop("planted"):
            probe["events"].insert(place, _event(*event) | {"is_planted": True})
    if tables := task_named(run.board["task"]).tables_of(fields):
        fields["tables"] = tables
    return {
        "history": history,
        "model": run.label,
        "score": marks.scores.get(history),
        **fields,
        "scores": marks.parts.get(history, {}),
        "events": events,
        **_repeats(marks, history),
    }


def _repeats(marks: Marks, history: str) -> dict[str, Any]:
    if marks.repeats is None or history not in marks.repeats.histories:
        return {}
    return {"repeats": marks.repeats.scores[:, marks.repeats.histories.index(history)].tolist()}


def _event(item_id: str, text: str, category: str, signal: str, second: int) -> dict[str, Any]:
    return {"item_id": item_id, "text": text, "category": category, "signal": signal, "time": _time(second)}


def _time(second: int) -> str | None:
    if not second:
        return None
    return (datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=second)).isoformat(" ")
