"""Groups the members."""

from gist_data.evidence import SIGNALS
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.fit.cohorts import make_cohorts


def _compute(build: Build) -> Facts:
    return make_cohorts(build.warehouse, build.config, build.key)


STAGE = Stage(
    name="cohorts",
    asset="cohorts",
    group="synthesis",
    description="Groups of ten or more similar members. Nobody is in two.",
    compute=_compute,
    upstream=("profiles", "pool_items"),
    tables=("cohorts",),
    lineage=copied_from("profiles", "user_key")
    | {"cohort": tuple(f"profiles.{column}" for column in ("category_id", *SIGNALS))},
)
