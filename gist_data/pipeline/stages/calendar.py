"""Chooses the window's first day."""

from typing import Any

from gist_data.display.progress import say
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.windows import choose_start


def _settings(build: Build) -> Any:
    return build.config.window.model_dump(), build.config.panels.control


def _compute(build: Build) -> Facts:
    if start := choose_start(build.warehouse, build.workers, build.config, build.shards):
        say(f"  The window opens on {start}")
    return {"start": str(start or "")}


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
