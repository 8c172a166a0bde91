"""Finds each user's window."""

from typing import Any

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.windows import make_windows, shortfall


def _settings(build: Build) -> Any:
    return build.config.window.model_dump(exclude={"start"}), build.config.panels.control


def _compute(build: Build) -> Facts:
    log = build.facts("events")
    facts = make_windows(build.warehouse, build.workers, build.config, build.shards, build.window_start)
    if message := shortfall(build.config, build.window_start, log["first_time"], log["last_time"]):
        if not facts["events"]:
            raise GistError(message)
        warn(message)
    return facts | {"is_partly_logged": bool(message)}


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
