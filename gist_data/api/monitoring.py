"""Scores a project's standing models on a release, and shows their trend."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gist_data.display.progress import warn
from gist_data.errors import GistError, explain
from gist_data.evaluation.boards.leaderboard import Board
from gist_data.evaluation.boards.publish import write_leaderboard
from gist_data.monitoring.page import write_trend
from gist_data.monitoring.rescoring import UNUSABLE, score_baselines, score_model, settings_of
from gist_data.monitoring.trend import Trend
from gist_data.project.folders import Project
from gist_data.project.versions import chosen_version


@dataclass(frozen=True)
class Rescored:
    version: str
    boards: list[Board]
    rows: list[dict[str, Any]]  # of the config's models with their `change`, and then of the baselines
    failures: dict[str, str]  # why a model has no usable run, by its name


def rescore_release(project: Project, version: str | None) -> Rescored:
    """Every model's options are checked before anything is sent. One model that fails does not stop the others."""
    version, models = chosen_version(project, version), project.config.models
    for model in models:
        settings_of(project, model)
    if not models:
        warn(f"{project.config_path} has no [[models]], so only the baselines are scored.")
    baselines, runs, failures = score_baselines(project, version), [], {}
    for model in models:
        try:
            runs.append(run := score_model(project, version, model))
        except (GistError, OSError) as error:
            failures[model.name] = str(explain(error))
        else:
            if not run.is_usable:
                failures[model.name] = UNUSABLE
    boards, trend = write_leaderboard(project.results_folder(version)), Trend(project)
    rows = []
    for run in [*runs, *baselines]:
        change = trend.change(run.label, version) if run.is_complete else None
        rows.append(boards[run.board_id].row_of(run).document | {"change": asdict(change) if change else None})
    scored_boards = dict.fromkeys(run.board_id for run in [*baselines, *runs])
    return Rescored(version, [boards[board_id] for board_id in scored_boards], rows, failures)


def written_trend(project: Project) -> tuple[dict[str, Any], Path]:
    """Writes the trend's page, and returns what `trend --json` prints with the page's path."""
    chosen_version(project, None)
    trend = Trend(project)
    if not any(trend.lines.values()):
        raise GistError(f"No release of {project.config.name} has been scored. Run `gist-data rescore` first.")
    return trend.document, write_trend(trend)
