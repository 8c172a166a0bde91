"""Reads what each model and baseline scored on a project's releases."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gist_data.evaluation.boards.loading import rows_by_board
from gist_data.evaluation.boards.rows import Row
from gist_data.evaluation.intervals import standard_errors
from gist_data.evaluation.profilers.baseline import BASELINE_PREFIX
from gist_data.evaluation.results import RunHeader
from gist_data.project.folders import Project
from gist_data.project.records import TWIN_FOLDER
from gist_data.release.read import Release

_DIFFERS_BY_RELEASE = ("data", "data_id", "histories", "taxonomy")
_ERRORS_IN_A_REACH = 1.96


@dataclass(frozen=True)
class Point:
    """One model's or baseline's score on one release."""

    version: str
    score: float
    interval: list[float]
    standard_error: float
    histories: int
    segments: dict[str, dict[str, Any]]
    model: str  # with what its server reported
    board_id: str
    measure: dict[str, Any]  # the board's settings that must agree from release to release
    setup: str  # in words, where that is not the release's default
    is_ranked: bool = True


@dataclass(frozen=True)
class ScoredRelease:
    project: Project
    version: str

    @cached_property
    def release(self) -> Release | None:
        """Where the release was deleted, its twin stands in, which has the same settings, items and categories."""
        folders = (self.project.release_folder(self.version), self.project.record_folder(self.version) / TWIN_FOLDER)
        return next((Release.open(folder) for folder in folders if folder.is_dir()), None)

    @cached_property
    def points(self) -> dict[str, Point]:
        """Returns a point for each name: a model's latest run, and a baseline's largest in each setup."""
        latest: dict[str, tuple[tuple[float, float], Point]] = {}
        for name, started_at, point in self._all_points:
            order = (point.histories if is_baseline(name) else 0, started_at)
            if name not in latest or order > latest[name][0]:
                latest[name] = order, point
        return {name: point for name, (_, point) in latest.items()}

    def baselines_beside(self, point: Point) -> dict[str, Point]:
        """Returns the ranked baselines that were scored on the very same histories.

        One that groups items as the labels do stays level, however hard a release is for a model.
        """
        return {
            name: other
            for name, _, other in self._all_points
            if is_baseline(name) and other.is_ranked and other.board_id == point.board_id
        }

    @cached_property
    def _all_points(self) -> list[tuple[str, float, Point]]:
        results = self.project.results_folder(self.version)
        if not any(results.glob("runs/*.json")) or self.release is None:
            return []
        found = []
        for row in (row for rows in rows_by_board(results).values() for row in rows):
            if self._is_on_this_release(row.run, self.release) and not row.unscored and row.score is not None:
                setup = _setup_in_words(row.run.board, self.release)
                name = f"{row.label} ({setup})" if setup and is_baseline(row.label) else row.label
                found.append((name, row.run.started_at or 0, _point_of(row, self.version, setup)))
        return found

    @staticmethod
    def _is_on_this_release(run: RunHeader, release: Release) -> bool:
        return run.board["data"] == release.title or run.board["data_id"] == release.content_id


def is_baseline(name: str) -> bool:
    return name.startswith(BASELINE_PREFIX)


def _point_of(row: Row, version: str, setup: str) -> Point:
    scores, run = row.marks.scores, row.run
    [standard_error] = standard_errors(np.array([list(scores.values())]), [row.marks.cohorts[user] for user in scores])
    reported = sorted(run.usage.get("reported_models", {}).keys() - {run.model})
    return Point(
        version=version,
        score=row.score or 0,
        interval=row.interval or [0, 1],
        standard_error=math.hypot(standard_error, row.reach / _ERRORS_IN_A_REACH),  # with any shift between repeats
        histories=len(scores),
        segments=row.segments,
        model=f"{run.model} (reported as {', '.join(reported)})" if reported else run.model,
        board_id=run.board_id,
        measure={name: value for name, value in run.board.items() if name not in _DIFFERS_BY_RELEASE},
        setup=setup,
        is_ranked=row.marks.is_ranked,
    )


def _setup_in_words(board: dict[str, Any], release: Release) -> str:
    rule, judge = release.manifest["settings"]["oracle"], board.get("judge", "embedding")
    words = []
    if board["task"] != "interests":
        words.append(board["task"])
    if board.get("protocol", release.protocol) != release.protocol:
        words.append(board["protocol"])
    if not judge.startswith("embedding"):
        words.append(f"judged by {judge}")
    if board["split"] != "test":
        words.append(f"{board['split']} split")
    words += [f"{name} {value:g}" for name, value in board.get("thresholds", {}).items() if value != rule.get(name)]
    return ", ".join(words)
