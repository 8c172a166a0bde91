"""Simulates a platform, builds a release from its log, and scores the baselines on it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagster_defs.launch import launch
from gist_data.api.release_summary import release_summary
from gist_data.demo import platform
from gist_data.evaluation.boards.leaderboard import Board, boards_of
from gist_data.project.folders import Project
from gist_data.project.request import Request

DEMO_VERSION = "1.0.0"


@dataclass(frozen=True)
class Demo:
    summary: dict[str, Any]  # of its release
    results: Path
    survey: Path
    boards: list[Board]


def run_demo(folder: Path) -> Demo:
    project = Project.open(platform.write_platform(folder).config_path)
    is_new = launch(project, Request(DEMO_VERSION), job="build_and_score")
    results = project.results_folder(DEMO_VERSION)
    summary = release_summary(project, DEMO_VERSION, is_new=is_new)
    return Demo(summary, results, folder / "survey.csv", boards_of(results))
