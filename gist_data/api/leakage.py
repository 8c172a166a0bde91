"""Tests a model for leakage, with the release's private twin where its project is named."""

from pathlib import Path
from typing import Any

from gist_data.errors import GistError
from gist_data.evaluation.leakage.verdict import probe_model
from gist_data.evaluation.settings import Settings
from gist_data.project.folders import Project
from gist_data.project.records import twin_of
from gist_data.release.read import Release


def check_leakage(
    folder: Path,
    settings: Settings,
    *,
    config: Path | None,
    model: str | None,
    weights: str | None,
    questions: int,
    pairs: int,
    results: Path | None,
) -> dict[str, Any]:
    if not (model or weights):
        raise GistError("Name the model under test, with --model and --base-url or with --weights.")
    if weights and not config:
        raise GistError("--weights compares the release with its private twin. Name the release's project with -c.")
    release = Release.open(folder)
    twin = twin_of(Project.open(config), release) if config else None
    return probe_model(
        release, twin, settings, model=model, weights=weights, questions=questions, pairs=pairs, results=results
    )
