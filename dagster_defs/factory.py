"""Puts one project's definitions together."""

import warnings
from pathlib import Path

import dagster as dg

from dagster_defs.assets import build_assets
from dagster_defs.checks import all_checks
from dagster_defs.names import Names
from dagster_defs.resources import BuildResource
from dagster_defs.schedules import monthly_schedule
from dagster_defs.scores import score_assets
from dagster_defs.sensors import killed_builds_sensor, raw_files_sensor
from gist_data.config import Config, load_config

_STAND_IN = {
    "name": "gist",
    "events": {"path": "log", "user": "user", "item": "item"},
    "signals": {"implicit_positive": "true"},
    "items": {"path": "items"},
}


def definitions(config_path: str | Path) -> dg.Definitions:
    """The assets, checks, jobs, schedule and sensors for a gist.toml. Add them to yours with `Definitions.merge`."""
    path = Path(config_path).absolute()
    return named_definitions(load_config(path), path)


def named_definitions(config: Config | None, config_path: Path) -> dg.Definitions:
    """With no config yet, the graph still loads, and a run says what is missing."""
    config = config or Config.model_validate(_STAND_IN)
    names = Names(config.name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)  # observable assets are still called beta
        assets = [*build_assets(names, config), *score_assets(names, config)]

    def job(name: str, last: dg.AssetKey, description: str) -> object:
        # One process, since a DuckDB file has one writer.
        selection = dg.AssetSelection.assets(last).upstream()
        return dg.define_asset_job(
            names.of(name), selection, description=description, executor_def=dg.in_process_executor
        )

    build = job(
        "build", names.asset("release"), "From the raw files to a release. `gist-data build` launches this job."
    )
    build_and_score = job("build_and_score", assets[-1].key, "Builds a release, and scores the baselines and models.")
    return dg.Definitions(
        assets=assets,
        asset_checks=all_checks(names),
        jobs=[build, build_and_score],  # type: ignore[list-item]
        schedules=[monthly_schedule(names, config_path, build_and_score)],
        sensors=[raw_files_sensor(names, config_path), killed_builds_sensor(names, config_path)],
        resources={names.resource: BuildResource.configure_at_launch(config_path=str(config_path))},
    )
