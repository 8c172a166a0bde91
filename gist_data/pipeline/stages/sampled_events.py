"""Samples real users' events."""

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Stage, copied_from
from gist_data.synthesis.participants import make_samples


def _compute(build: Build) -> None:
    make_samples(build.warehouse, build.workers, build.shards, share=build.facts("profiles")["share"])


STAGE = Stage(
    name="sampled_events",
    asset="samples",
    group="synthesis",
    description="A bounded sample of real users' events. The audits attack them, and compare histories with them.",
    compute=_compute,
    upstream=("events", "panels", "profiles"),
    tables=("sampled_events", "sampled_users"),
    lineage=copied_from("events", "user_key", "item_key", "time_us", "signal"),
)
