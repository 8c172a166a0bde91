"""Asks what a history will like next, retrieves with the answer, and scores what that finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gist_data.display.progress import warn
from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.data.benchmark import Case, from_release, histories_of
from gist_data.evaluation.data.history import History
from gist_data.evaluation.judges.base import Judge
from gist_data.evaluation.profilers.asking import Question
from gist_data.evaluation.profilers.base import Profiler
from gist_data.evaluation.profilers.shown import capped
from gist_data.evaluation.results import Run
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.task import MarkedRun, Marks, Summary, Task
from gist_data.evaluation.tasks.future import board
from gist_data.evaluation.tasks.future.asking import (
    MAX_QUERIES,
    Forecast,
    FutureAsking,
    Queries,
    RankedItems,
    read_queries,
)
from gist_data.evaluation.tasks.future.item_knn import ItemNeighbours
from gist_data.evaluation.tasks.future.outcome import FutureOutcome, Listed
from gist_data.evaluation.tasks.future.retrieval import nearest_items, retrieval_scores
from gist_data.evidence import is_positive
from gist_data.release.read import Release

_SHOWN_SHARE = 0.75  # of the first window, in the cells before the cut-off
_SHOWN_CHARACTERS = 120  # of an item, in a run's details
_UNKNOWN = -1  # the position of an id that the catalogue lacks
_NO_FILE_WITHOUT_A_NEXT_WINDOW = (
    "This release has no next window, so the task hides the end of each history, and a file that was made from whole "
    "histories has seen it. Use a function, or build with window.next = true."
)


@dataclass(frozen=True)
class FutureQuestion(Question):
    cell: str
    targets: NDArray  # the items that the history goes on to like
    later_oracle: frozenset[int] | None  # only after the cut-off

    @property
    def fits_a_file(self) -> bool:
        """A file's line answers for the whole first window, so it fits only the question after the cut-off."""
        return self.later_oracle is not None


class FutureTask(Task[FutureQuestion, Forecast]):
    baselines = ("baseline/repeat", "baseline/past-queries", "baseline/popular", "baseline/item-knn")
    options = frozenset({"k", "max_events", "keep", "event_template", "parser"})
    learns_from_others = True
    outcome_type = FutureOutcome

    def __init__(self, data: Path, settings: Settings, results: Path) -> None:
        super().__init__(data, settings, results)
        if not data.is_dir():
            raise GistError("--task future needs a release. Name its folder.")
        release = Release.open(data)
        self.benchmark = benchmark = from_release(release, settings.embedding_model)
        self.asking = FutureAsking.of(benchmark, settings)
        items = release.labels("items").set_index("object_id").loc[benchmark.catalogue.ids]
        self._domains = items["domain"].fillna("none").to_numpy(dtype=str) if "domain" in items else None

        later_histories, later_oracles = {}, {}
        if release.has_future:
            later_histories = histories_of(release.events(future=True), benchmark.catalogue)
            later_oracles = release.oracle(future=True)
        else:
            self.predictions_refusal = _NO_FILE_WITHOUT_A_NEXT_WINDOW
        self.cases = benchmark.select(settings.split)[: settings.n]
        questions = []
        for case in self.cases:
            later_oracle = later_oracles.get(case.history.id, frozenset())
            later = later_histories.get(case.history.id, case.history.part(slice(0)))
            questions += self._questions_about(case, later, later_oracle)
        if not questions:
            raise GistError("None of these histories goes on to like an item. Ask about more, with -n or --split.")
        self.questions = questions

        self._liked_so_far = [_cut(case.history)[0].liked for case in benchmark.cases]  # no cell's targets
        self._popularity = np.bincount(np.concatenate(self._liked_so_far), minlength=len(benchmark.catalogue.ids))

    @staticmethod
    def needs_labels(settings: Settings) -> bool:
        return False

    def baseline(self, name: str) -> Callable[[FutureQuestion], Forecast]:
        functions: dict[str, Callable[[History], Forecast]] = {
            "baseline/repeat": self._repeat,
            "baseline/past-queries": self._past_queries,
            "baseline/popular": self._popular,
            "baseline/item-knn": self._item_knn,
        }
        if name not in functions:
            return super().baseline(name)
        return lambda question: functions[name](question.shown)

    def answer_key(self) -> Callable[[FutureQuestion], Forecast]:
        """Its queries are the texts of up to ten items that the history goes on to like."""
        return lambda question: self._texts_as_queries(question.targets)

    def review(
        self, profiler: Profiler, answers: list[Forecast | RequestFailedError], judge: Judge
    ) -> list[Forecast | RequestFailedError]:
        known = self.benchmark.catalogue.positions
        ids = [
            item for answer in answers if isinstance(answer, RankedItems) for item in answer.item_ids[: self.settings.k]
        ]
        if 2 * (found := sum(item in known for item in ids)) < len(ids):
            warn(
                f"Only {found / len(ids):.0%} of the ids that {profiler.name} ranks are in {self.benchmark.title}, "
                "and the others are misses. A release has ids of its own, and --real has the platform's."
            )
        queries = [query for answer in answers if isinstance(answer, Queries) for query in answer.texts or ()]
        if 2 * sum(query in known for query in queries) > len(queries):
            warn(f"{profiler.name} gives item ids as queries. To rank items, return gist_data.Ranking(item_ids).")
        return answers

    def mark(
        self, questions: Sequence[FutureQuestion], answers: Sequence[Forecast | RequestFailedError], judge: Judge
    ) -> list[FutureOutcome]:
        all_queries = [query for answer in answers if isinstance(answer, Queries) for query in answer.texts or ()]
        self.benchmark.catalogue.embedder.prepare(all_queries)
        return [self._mark_one(question, answer) for question, answer in zip(questions, answers, strict=True)]

    def board_settings(self, judge: Judge) -> dict[str, Any]:
        return {"k": self.settings.k, "embedding_model": self.benchmark.catalogue.embedder.name}

    @staticmethod
    def marks_of(run: Run) -> Marks:
        return board.marks_of(run)

    @staticmethod
    def summarise(runs: Sequence[MarkedRun]) -> Summary:
        return board.summarise(runs)

    def _questions_about(self, case: Case, later: History, later_oracle: frozenset[int]) -> list[FutureQuestion]:
        """Returns the questions after and before the cut-off, but none that has no liked item to find."""
        cohorts = "train cohorts" if case.split == "train" else "unseen cohorts"
        past, rest = _cut(case.history)
        after = FutureQuestion(case, self._capped(case.history), f"{cohorts}, after", later.liked, later_oracle)
        before = FutureQuestion(case, self._capped(past), f"{cohorts}, before", rest.liked, None)
        return [question for question in (after, before) if len(question.targets)]

    def _capped(self, history: History) -> History:
        """One request holds the history, so one chunk is its default length."""
        max_events = self.settings.max_events or self.asking.chunk_size
        return capped(history, self.benchmark.item_categories, max_events=max_events, keep=self.settings.keep)

    def _popular(self, history: History) -> RankedItems:
        return self._ranked(self._by_popularity[: self.settings.k].tolist())

    def _item_knn(self, history: History) -> RankedItems:
        return self._ranked(self._neighbours.ranked_for(history, self.settings.k))

    @cached_property
    def _by_popularity(self) -> NDArray:
        return np.argsort(-self._popularity, kind="stable")

    @cached_property
    def _neighbours(self) -> ItemNeighbours:
        shown = np.concatenate([question.shown.liked for question in self.questions])
        return ItemNeighbours(self._liked_so_far, self._by_popularity, asked_about=shown)

    def _ranked(self, items: list[int]) -> RankedItems:
        return RankedItems([self.benchmark.catalogue.ids[item] for item in items])

    def _repeat(self, history: History) -> RankedItems:
        """Ranks the history's own liked items, the most popular first, and then their neighbours."""
        catalogue = self.benchmark.catalogue
        liked = history.liked[np.argsort(-self._popularity[history.liked], kind="stable")]
        if not len(liked):
            return RankedItems([])
        neighbours = nearest_items(catalogue, catalogue.directions[liked[:MAX_QUERIES]], self.settings.k)
        return self._ranked(list(dict.fromkeys([*liked.tolist(), *neighbours])))

    def _past_queries(self, history: History) -> Queries:
        """Searches for the texts of the items that the history liked last."""
        return self._texts_as_queries(history.items[is_positive(history.signals)][::-1])

    def _texts_as_queries(self, items: NDArray) -> Queries:
        return read_queries([self.benchmark.catalogue.texts[item] for item in items])

    def _mark_one(self, question: FutureQuestion, answer: Forecast | RequestFailedError) -> FutureOutcome:
        if isinstance(answer, RequestFailedError):
            return FutureOutcome.failed(question.case, answer, cell=question.cell)
        replies = list(answer.raw_replies)
        if isinstance(answer, RankedItems):
            status = "answered" if answer.item_ids else "empty"
            return self._outcome(question, answer.item_ids, status=status, raw_replies=replies)
        if answer.texts is None:
            return self._outcome(
                question, [], status="unparsable", raw_replies=replies, unreadable_reply=answer.unreadable
            )
        if not answer.texts:
            return self._outcome(question, [], status="empty", raw_replies=replies)
        catalogue = self.benchmark.catalogue
        directions = catalogue.direction_of(catalogue.embedder.embed(answer.texts))
        ranked = [catalogue.ids[item] for item in nearest_items(catalogue, directions, self.settings.k)]
        return self._outcome(question, ranked, status="answered", queries=answer.texts, raw_replies=replies)

    def _outcome(self, question: FutureQuestion, item_ids: list[str], **fields: Any) -> FutureOutcome:
        k, catalogue = self.settings.k, self.benchmark.catalogue
        ranked = [catalogue.positions.get(item_id, _UNKNOWN) for item_id in item_ids[:k]]
        scores = retrieval_scores(ranked, question.targets, k)
        is_found = np.isin(question.targets, ranked)
        for name, is_in_slice in self._slices(question).items():
            if is_in_slice.any():
                scores[name] = float(is_found[is_in_slice].mean())
        retrieved, targets = item_ids[:k], [catalogue.ids[item] for item in question.targets.tolist()]
        fields |= {
            "retrieved": self._listed(retrieved, set(targets)),
            "liked_next": self._listed(targets, {*retrieved}),
        }
        return FutureOutcome.of(question.case, cell=question.cell, scores=scores, **fields)

    def _listed(self, item_ids: list[str], others: set[str]) -> Listed:
        positions, texts = self.benchmark.catalogue.positions, self.benchmark.catalogue.texts
        return [
            (
                item_id[:_SHOWN_CHARACTERS],
                texts[positions[item_id]][:_SHOWN_CHARACTERS] if item_id in positions else "(in no history)",
                item_id in others,
            )
            for item_id in item_ids
        ]

    def _slices(self, question: FutureQuestion) -> dict[str, NDArray]:
        """Returns which of the targets belong to each slice. Only the question after the cut-off has slices."""
        before, after = question.case.oracle, question.later_oracle
        if after is None:
            return {}
        categories = self.benchmark.item_categories[question.targets]
        has_drifted = 2 * len(after - before) > len(after)
        slices = {
            "interests that persist": np.isin(categories, list(after & before)),
            "new interests": np.isin(categories, list(after - before)),
            "drifted histories" if has_drifted else "stable histories": np.ones(len(categories), dtype=bool),
        }
        if self._domains is not None:
            domains = self._domains[question.targets]
            for domain in np.unique(domains):
                slices[f"domain {domain}"] = domains == domain
        return slices


def _cut(history: History) -> tuple[History, History]:
    """Splits the first window into what is shown before the cut-off, and the rest."""
    shown = max(1, int(_SHOWN_SHARE * len(history)))
    return history.part(slice(shown)), history.part(slice(shown, None))
