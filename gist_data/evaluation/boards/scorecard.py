"""A scorecard is all that a board needs of one run. It is a small part of the run's size, and quick to load."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, fields
from functools import cached_property
from statistics import fmean
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from gist_data.evaluation.intervals import clustered_interval
from gist_data.evaluation.repeats import widened
from gist_data.evaluation.results import Run, RunHeader
from gist_data.evaluation.task import Cell, Marks

_PART, _FAULT = "part:", "fault:"  # these begin the names of columns


@dataclass(frozen=True, eq=False)
class Scorecard:
    run: RunHeader
    histories: pa.Table  # a row for each. An unscored one has no score.
    document: dict[str, Any]  # the fields of the run's row in leaderboard.json that every task has
    reach: float  # what shifts between whole repeats add to each side of an interval
    is_mostly_unreadable: bool
    # The rest are the fields of `Marks` that have these names.
    figures: dict[str, Any]
    columns: dict[str, Cell]
    tables: dict[str, dict[str, Cell]]
    tallies: dict[str, Any]
    is_ranked: bool

    @classmethod
    def of(cls, run: Run, marks: Marks) -> Self:
        reach = marks.repeats.reach if marks.repeats else 0.0
        return cls(
            run=RunHeader.model_validate({name: getattr(run, name) for name in RunHeader.model_fields}),
            histories=_histories(marks),
            document=_document(run, marks, reach),
            reach=reach,
            is_mostly_unreadable=run.is_mostly_unreadable,
            figures=marks.figures,
            columns=marks.columns,
            tables=marks.tables,
            tallies=marks.tallies,
            is_ranked=marks.is_ranked,
        )

    def to_bytes(self) -> bytes:
        """Returns the histories as an Arrow stream, with the other fields as JSON in its metadata."""
        others = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "histories"}
        others["run"] = self.run.model_dump()
        table = self.histories.replace_schema_metadata({"scorecard": json.dumps(others)})
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return sink.getvalue().to_pybytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        table = pa.ipc.open_stream(content).read_all()
        others = json.loads(table.schema.metadata[b"scorecard"])
        run = RunHeader.model_validate(others.pop("run"))
        return cls(run=run, histories=table.replace_schema_metadata(), **others)

    @cached_property
    def scores(self) -> dict[str, float]:
        return self._by_history("score")

    @cached_property
    def cohorts(self) -> dict[str, str]:
        return self._by_history("cohort")

    @property
    def parts(self) -> dict[str, pa.ChunkedArray]:
        return {name: self.histories[_PART + name] for name in self._names_after(_PART)}

    @cached_property
    def faults(self) -> dict[str, dict[str, float]]:
        return {name: self._by_history(_FAULT + name) for name in self._names_after(_FAULT)}

    @property
    def histories_by_segment(self) -> dict[str, list[str]]:
        """Returns the scored histories of each segment."""
        return _by_segment(self.scores, self._by_history("segment"))

    def column_for(self, name: str, users: pa.ChunkedArray) -> pa.ChunkedArray:
        """Returns a column's values for these histories, with null for one that the run lacks."""
        if users.equals(self.histories["user_id"]):
            return self.histories[name]
        return self.histories[name].take(pc.index_in(users, self.histories["user_id"]))

    def _by_history(self, column: str) -> dict[str, Any]:
        users, values = self.histories["user_id"].to_pylist(), self.histories[column].to_pylist()
        return {user: value for user, value in zip(users, values, strict=True) if value is not None}

    def _names_after(self, prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in self.histories.column_names if name.startswith(prefix)]


def _histories(marks: Marks) -> pa.Table:
    users = [outcome.user_id for outcome in marks.outcomes]
    scores = list(map(marks.scores.get, users))
    parts = [marks.parts.get(user, {}) for user in users]
    part_names = dict.fromkeys(name for part in parts for name in part)
    numbers = {
        "score": scores,
        "rounded_score": [None if score is None else round(score, 3) for score in scores],
        **{_PART + name: [part.get(name) for part in parts] for name in part_names},
        **{_FAULT + name: list(map(by_history.get, users)) for name, by_history in marks.faults.items()},
    }
    return pa.table(
        {
            "user_id": pa.array(users, pa.string()),
            "cohort": pa.array([outcome.cohort for outcome in marks.outcomes], pa.string()),
            "segment": pa.array([outcome.segment for outcome in marks.outcomes], pa.string()),
            "events": pa.array([outcome.events for outcome in marks.outcomes], pa.int64()),
            "status": pa.array([outcome.shown_status for outcome in marks.outcomes], pa.string()),
            **{name: pa.array(values).cast(pa.float64()) for name, values in numbers.items()},
        }
    )


def _document(run: Run, marks: Marks, reach: float) -> dict[str, Any]:
    outcomes = {outcome.user_id: outcome for outcome in marks.outcomes}

    def score_of(users: list[str]) -> dict[str, Any]:
        if not users:
            return {"score": None, "score_interval": None}
        scores = [marks.scores[user] for user in users]
        interval = clustered_interval(scores, [outcomes[user].cohort for user in users])
        return {"score": fmean(scores), "score_interval": widened(interval, fmean(scores), reach, lowest=0)}

    by_segment = _by_segment(marks.scores, {user: outcome.segment for user, outcome in outcomes.items()})
    segments = {segment: {"histories": len(users), **score_of(users)} for segment, users in by_segment.items()}
    statuses = Counter(outcome.status for outcome in marks.outcomes)
    scored = len(marks.outcomes) - statuses["error"]
    unscored = len({outcome.user_id for outcome in run.outcomes if outcome.status == "error"})
    refused = len({outcome.user_id for outcome in run.outcomes if outcome.is_refused})
    sent = {name: record for name, record in (("sent", run.sent), ("judge_sent", run.judge_sent)) if record}
    not_sent = [name for name in ("temperature", "top_p", "seed") if run.sent and name not in run.sent["body"]]
    return {
        "model": run.model,
        "label": run.label,
        "run": run.id,
        "histories": scored,
        **score_of(list(marks.scores)),
        "unparsable": statuses["unparsable"],
        "unparsable_rate": statuses["unparsable"] / scored if scored else None,
        "empty": statuses["empty"],
        "errors": unscored - refused,
        "refused": refused,
        "usage": run.usage,
        "settings": run.variant | dict.fromkeys(not_sent),
        **sent,
        **({"segments": segments} if segments else {}),
        **({"repeats": marks.repeats.document} if marks.repeats else {}),
    }


def _by_segment(scores: dict[str, float], segment_of: dict[str, Any]) -> dict[str, list[str]]:
    by_segment = defaultdict(list)
    for user in scores:
        if (segment := segment_of.get(user)) is not None:
            by_segment[segment].append(user)
    return dict(sorted(by_segment.items()))
