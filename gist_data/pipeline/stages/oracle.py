"""Applies the evidence rule to the histories."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.labels import make_oracle


def _settings(build: Build) -> Any:
    return build.config.oracle.model_dump()


def _compute(build: Build) -> Facts:
    return make_oracle(build.warehouse, build.config.oracle)


STAGE = Stage(
    name="oracle",
    asset="oracle",
    group="labels",
    description="Each history's interests, by the evidence rule.",
    compute=_compute,
    upstream=("history_events", "categories"),
    settings=_settings,
    tables=("oracle", "twin_oracle"),
    lineage=copied_from("history_events", "history_id", "period") | copied_from("categories", "category_id"),
)
