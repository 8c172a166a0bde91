"""Runs a survey on a project's log."""

from pathlib import Path
from typing import Any

from gist_data.errors import GistError
from gist_data.evaluation.profilers.baseline import BASELINE_PREFIX
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks import with_all_baselines
from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.real_users.histories import LabelledLog
from gist_data.real_users.survey import run_survey
from gist_data.sources.people import read_answers


def survey_project(
    config: Path, answers_file: Path, models: list[str], settings: Settings, *, send_real_histories: bool
) -> dict[str, Any]:
    models = with_all_baselines(models, "interests")
    served = [name for name in models if not name.startswith(BASELINE_PREFIX)]
    if settings.judge_model:
        served.append(f"The judge, {settings.judge_model},")
    if served and not send_real_histories:
        raise GistError(
            f"{served[0]} would be sent your users' real histories, without their ids or times. Allow that with "
            "--send-real-histories, or use --model baseline/all with no --judge, which sends nothing."
        )
    with open_build(Project.open(config), Request()) as build:
        answers = read_answers(str(answers_file), build.key.user_secret)
        build.ensure("item_pools")
        log = LabelledLog(build.config, build.warehouse, build.workers, build.shards, build.models.embedder)
        folder = build.project.private / "survey"
        return run_survey(log, answers, models, settings, title=answers_file.name, folder=folder)
