"""Samples real users' events."""

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Stage, copied_from
from gist_data.synthesis.fit.participants import make_samples


def _compute(build: Build) -> None:
    make_samples(build.warehouse, build.workers, build.shards)


STAGE = Stage(
    name="sampled_events",
    asset="samples",
    group="synthesis",
    description="A bounded sample of real users' events. It gives the population's rhythm, and the audits' targets.",
    compute=_compute,
    upstream=("cohorts", "events", "panels", "categories", "pool_items", "profiles"),
    tables=("sampled_events", "light_events"),
    lineage=copied_from("events", "user_key", "item_key", "time_us", "signal"),
)
