"""The assets that score a release: the baselines, each of the config's models with its check, and the trend."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from dagster_defs.metadata import code_version
from dagster_defs.names import Names
from dagster_defs.steps import reporting
from gist_data.config import Config, StandingModel
from gist_data.errors import CheckFailedError, GistError
from gist_data.evaluation.boards.publish import write_leaderboard
from gist_data.monitoring.change import WORSE
from gist_data.monitoring.page import write_trend
from gist_data.monitoring.rescoring import UNUSABLE, score_baselines, score_model
from gist_data.monitoring.trend import Trend
from gist_data.project.folders import Project

_CHECK = "not_worse"


def score_assets(names: Names, config: Config) -> list[dg.AssetsDefinition]:
    """All the others are upstream of the last one."""
    assets = [_leaderboard_asset(names), *(_model_asset(names, model) for model in config.models)]
    return [*assets, _trend_asset(names, config)] if config.models else assets


@contextmanager
def _scoring(names: Names, context: dg.AssetExecutionContext) -> Iterator[tuple[Project, str]]:
    """Yields the project and the version. It opens no build, so it needs neither the key nor the log."""
    with reporting(names, context) as resource:
        yield resource.project(), context.partition_key


def _leaderboard_asset(names: Names) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.asset("leaderboard"),
        deps=[names.asset("release")],
        description="The baselines' scores on the test split, beside any model evaluated into the same folder.",
        group_name="release",
        kinds={"python"},
        code_version=code_version(score_baselines),
        **names.by_version,
    )
    def leaderboard(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with _scoring(names, context) as (project, version):
            runs, results = score_baselines(project, version), project.results_folder(version)
            board = write_leaderboard(results)[runs[0].board_id]
        return dg.MaterializeResult(
            metadata={
                "page": dg.MetadataValue.path(results / "leaderboard.html"),
                "dagster/row_count": len(board.rows),
                **{row.label: row.score for row in board.rows},
            }
        )

    return leaderboard


def _model_asset(names: Names, defined: StandingModel) -> dg.AssetsDefinition:
    key = names.model_asset(defined)

    @dg.asset(
        key=key,
        deps=[names.asset("release"), names.asset("leaderboard")],
        description="The score of one of the config's [[models]], one partition a version.",
        group_name="models",
        kinds={"python"},
        code_version=code_version(score_model),
        check_specs=[dg.AssetCheckSpec(_CHECK, asset=key, description="It is no worse than on the release before.")],
        **names.by_version,
    )
    def model(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with _scoring(names, context) as (project, version):
            run = score_model(project, version, _as_it_is_now(project, defined.name))
            row = write_leaderboard(project.results_folder(version))[run.board_id].row_of(run)
            if not run.is_usable:
                raise CheckFailedError(UNUSABLE)
            change = Trend(project).change(defined.name, version)
        check = dg.AssetCheckResult(
            check_name=_CHECK,
            passed=not change or change.verdict != WORSE,
            description=change.reason if change else "No earlier release has a score to compare with.",
            metadata={"version": version, "verdict": change.verdict if change else "first"},
        )
        low, high = row.interval or (None, None)
        figures = {"score": row.score, "score_low": low, "score_high": high, "cost": run.usage.get("cost")}
        return dg.MaterializeResult(
            metadata=figures | {"dagster/row_count": len(row.marks.scores)}, check_results=[check]
        )

    return model


def _as_it_is_now(project: Project, name: str) -> StandingModel:
    for model in project.config.models:
        if model.name == name:
            return model
    raise GistError(f"{project.config_path} no longer has the model '{name}'. Reload the definitions.")


def _trend_asset(names: Names, config: Config) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.asset("trend"),
        deps=list(map(names.model_asset, config.models)),
        description="The page with each model's score over the releases.",
        group_name="models",
        kinds={"python"},
        code_version=code_version(write_trend),
        **names.by_version,
    )
    def trend(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with _scoring(names, context) as (project, _):
            page = write_trend(Trend(project))
        return dg.MaterializeResult(metadata={"page": dg.MetadataValue.path(page)})

    return trend
