"""Groups the members."""

from typing import Any

from gist_data.evidence import SIGNALS
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.fit.cohorts import make_cohorts


def _settings(build: Build) -> Any:
    cohorts = build.config.cohorts
    return cohorts.max_histories and (cohorts.max_histories, cohorts.histories)


def _compute(build: Build) -> Facts:
    return make_cohorts(build.warehouse, build.config, build.key, build.facts("item_counts")["seed"])


STAGE = Stage(
    name="cohorts",
    asset="cohorts",
    group="synthesis",
    description="Groups of ten or more similar members. Nobody is in two.",
    compute=_compute,
    upstream=("profiles", "pool_items", "item_counts"),
    settings=_settings,
    tables=("cohorts",),
    lineage=copied_from("profiles", "user_key")
    | {"cohort": tuple(f"profiles.{column}" for column in ("category_id", *SIGNALS))},
)
