"""A run as a row of a board: its score, its interval and its slices."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from gist_data.evaluation.intervals import clustered_interval
from gist_data.evaluation.repeats import widened
from gist_data.evaluation.results import Outcome, Run
from gist_data.evaluation.task import Marks


@dataclass
class Row:
    run: Run
    label: str
    marks: Marks
    rank: int | None = None  # one more than the rows that are surely higher; None where it is not ranked

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        return {outcome.user_id: outcome for outcome in self.marks.outcomes}

    @cached_property
    def score(self) -> float | None:
        return fmean(self.marks.scores.values()) if self.marks.scores else None

    @cached_property
    def interval(self) -> list[float] | None:
        return self._interval(list(self.marks.scores)) if self.marks.scores else None

    @cached_property
    def unscored(self) -> int:
        return len({outcome.user_id for outcome in self.run.outcomes if outcome.status == "error"})

    @property
    def reach(self) -> float:
        """Returns what shifts between whole repeats add to each side of an interval."""
        return self.marks.repeats.reach if self.marks.repeats else 0.0

    @cached_property
    def histories_by_segment(self) -> dict[str, list[str]]:
        """Returns the scored histories of each segment."""
        by_segment = defaultdict(list)
        for user in self.marks.scores:
            if (segment := self.outcomes[user].segment) is not None:
                by_segment[segment].append(user)
        return dict(sorted(by_segment.items()))

    @cached_property
    def segments(self) -> dict[str, dict[str, Any]]:
        return {
            segment: {
                "histories": len(users),
                "score": fmean(self.marks.scores[user] for user in users),
                "score_interval": self._interval(users),
            }
            for segment, users in self.histories_by_segment.items()
        }

    @cached_property
    def document(self) -> dict[str, Any]:
        run = self.run
        statuses = Counter(outcome.status for outcome in self.marks.outcomes)
        scored = len(self.marks.outcomes) - statuses["error"]
        refused = len({outcome.user_id for outcome in run.outcomes if outcome.is_refused})
        sent = {name: record for name, record in (("sent", run.sent), ("judge_sent", run.judge_sent)) if record}
        not_sent = [name for name in ("temperature", "top_p", "seed") if run.sent and name not in run.sent["body"]]
        return {
            "model": run.model,
            "label": self.label,
            "run": run.id,
            "histories": scored,
            "score": self.score,
            "score_interval": self.interval,
            "unparsable": statuses["unparsable"],
            "unparsable_rate": statuses["unparsable"] / scored if scored else None,
            "empty": statuses["empty"],
            "errors": self.unscored - refused,
            "refused": refused,
            "usage": run.usage,
            "settings": run.variant | dict.fromkeys(not_sent),
            **sent,
            **({"segments": self.segments} if self.segments else {}),
            **({"repeats": self.marks.repeats.document} if self.marks.repeats else {}),
            **self.marks.figures,
        }

    def _interval(self, users: list[str]) -> list[float]:
        scores = [self.marks.scores[user] for user in users]
        interval = clustered_interval(scores, [self.outcomes[user].cohort for user in users])
        return widened(interval, fmean(scores), self.reach, lowest=0)
