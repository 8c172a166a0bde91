"""A release's histories as examples to learn from: a prompt, a right reply, and the marks of any other reply."""

import dataclasses
import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.interests.answers import Interest
from gist_data.evaluation.tasks.interests.asking import InterestsAsking
from gist_data.evaluation.tasks.interests.baselines import right_answer
from gist_data.evaluation.tasks.interests.feedback import feedback_on
from gist_data.evaluation.tasks.interests.task import InterestsTask
from gist_data.evidence import is_positive


class Examples:
    """A history is one prompt and one reply here, however long it is. Nothing is stored."""

    def __init__(self, release: Path, settings: Settings) -> None:
        self._task = task = InterestsTask(release, settings, results=Path())  # only a file's labels go there
        self._benchmark = task.benchmark
        self._protocol = task.protocol(task.benchmark, EmbeddingJudge(task.benchmark.catalogue))
        self._longest = max(len(case.history) for case in task.cases)
        self._asking = self._asking_with(settings.users_prompt()).as_in_production(task.settings)
        self._lock = threading.Lock()
        self.cases = {case.history.id: case for case in task.cases}
        self.content_id = task.benchmark.id
        self.template = self._asking.template

    def prompt(self, history_id: str, template: str | None = None) -> str:
        asking = self._asking
        if template:
            asking = dataclasses.replace(self._asking_with(template), event_template=asking.event_template)
        [request] = asking.requests(self.cases[history_id].history)
        return request.prompt

    def right_reply(self, history_id: str) -> str:
        """It has dislikes where the prompt asks for them."""
        case = self.cases[history_id]
        document = {"interests": self._written(right_answer(self._benchmark, case.history, case.oracle).stated)}
        if '"dislikes"' in self.template:
            document["dislikes"] = self._written(self._dislikes(case))
        return json.dumps(document, ensure_ascii=False)

    def score(self, history_id: str, reply: Any) -> dict[str, Any]:
        case, asking = self.cases[history_id], self._asking
        if isinstance(reply, str):
            answer = asking.read_replies(case.history, [[reply]])
        else:
            answer = asking.read_result(case.history, reply)
        with self._lock:
            outcome = self._protocol.mark_one(case, answer)
        scores = self._protocol.score(outcome)
        return {
            "score": scores.score,
            "ig_precision": scores.ig_precision,
            "ig_recall": scores.ig_recall,
            "ig_f1": scores.ig_f1,
            "is": scores.specificity,
            "status": outcome.status,
            "feedback": feedback_on(outcome, scores.score, self._benchmark.category_names),
        }

    def _asking_with(self, template: str | None) -> InterestsAsking:
        return self._task.protocol.asking(self._benchmark, template, self._longest, self._task.settings.list_categories)

    def _dislikes(self, case: Case) -> list[Interest]:
        benchmark, history = self._benchmark, case.history
        negatives = np.unique(history.items[~is_positive(history.signals)])
        return [
            Interest(
                benchmark.category_names[category],
                [benchmark.catalogue.ids[item] for item in negatives[benchmark.item_categories[negatives] == category]],
            )
            for category in sorted(benchmark.dislikes_of(history))
        ]

    def _written(self, interests: Sequence[Interest]) -> list[Any]:
        if not self._protocol.reads_citations:
            return [interest.name for interest in interests]
        return [{"interest": interest.name, "item_ids": list(interest.item_ids)} for interest in interests]
