"""Counts each user's events."""

from gist_data.evidence import SIGNALS
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.fit.profiles import make_profiles


def _compute(build: Build) -> Facts:
    return make_profiles(build.warehouse, build.workers, build.config, build.shards)


STAGE = Stage(
    name="profiles",
    asset="profiles",
    group="synthesis",
    description="Each user's events by category and signal.",
    compute=_compute,
    upstream=("pool_items", "events", "panels", "categories", "user_segments"),
    settings=lambda build: build.config.users and bool(build.config.privacy.epsilon),
    tables=("profiles", "participants"),
    lineage={
        **copied_from("panels", "user_key"),
        **copied_from("categories", "category_id"),
        **dict.fromkeys(SIGNALS, ("events.signal",)),
    },
)
