"""Chooses the window's first day."""

from typing import Any

from gist_data.config import Window
from gist_data.display.progress import say
from gist_data.errors import GistError
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.windows import choose_start, logged_share, shortfall, users_by_day


def _settings(build: Build) -> Any:
    return build.config.window.model_dump(), build.config.panels.control


def _compute(build: Build) -> Facts:
    by_day = users_by_day(build.warehouse, build.workers, build.config, build.shards)
    if start := choose_start(by_day, build.config):
        say(f"  The window opens on {start}")
    if refusal := shortfall(by_day, build.config, start):
        raise GistError(refusal)
    return {
        "start": str(start or ""),
        "is_partly_logged": logged_share(by_day, build.config, start) < Window().min_logged_share,
    }


STAGE = Stage(
    name="calendar",
    asset="calendar",
    group="users",
    description="The day on which the window opens. By default it ends on the log's last busy day.",
    compute=_compute,
    upstream=("events",),
    settings=_settings,
    is_all_in_its_facts=True,
)
