"""Finds each user's window."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.windows import make_windows


def _settings(build: Build) -> Any:
    return build.config.window.model_dump(exclude={"start", "min_logged_share"}), build.config.panels.control


def _compute(build: Build) -> Facts:
    return make_windows(build.warehouse, build.workers, build.config, build.shards, build.window_start)


STAGE = Stage(
    name="windows",
    asset="windows",
    group="users",
    description="Each user's window. Also counts each item's viewers in it.",
    compute=_compute,
    upstream=("events", "calendar", "items"),
    settings=_settings,
    tables=("windows", "item_viewers"),
    lineage=copied_from("events", "user_key") | {"start_us": ("events.time_us",)},
)
