"""Deals the histories into splits."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Stage, copied_from
from gist_data.synthesis.labels import make_splits


def _settings(build: Build) -> Any:
    return build.config.splits.model_dump()


def _compute(build: Build) -> None:
    make_splits(build.warehouse, build.config.splits, build.key)


STAGE = Stage(
    name="splits",
    asset="splits",
    group="labels",
    description="Train, validation and test. No history is in two.",
    compute=_compute,
    upstream=("history_events",),
    settings=_settings,
    tables=("splits",),
    lineage=copied_from("history_events", "history_id"),
)
