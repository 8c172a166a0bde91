"""Counts each member's events."""

from typing import Any

from gist_data.evidence import SIGNALS
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.fit.participants import make_profiles, profiled_share
from gist_data.synthesis.guarantee.accounting import share_that_suffices
from gist_data.synthesis.windows import periods


def _share(build: Build) -> float:
    """Under a guarantee, only the noisy count of users may decide it."""
    config = build.config
    if not config.privacy.epsilon:
        return profiled_share(build.facts("panels")["member"], config)
    users, categories = build.fits["items"].noisy["eligible_users"], build.facts("categories")["categories"]
    return share_that_suffices(users, config, categories=categories, periods=periods(config))


def _settings(build: Build) -> Any:
    return _share(build), build.config.users and bool(build.config.privacy.epsilon)


def _compute(build: Build) -> Facts:
    return make_profiles(build.warehouse, build.workers, build.config, build.shards, share=_share(build))


STAGE = Stage(
    name="profiles",
    asset="profiles",
    group="synthesis",
    description="Each member's events by category and signal.",
    compute=_compute,
    upstream=("pool_items", "events", "panels", "categories", "user_segments", "noisy_items"),
    settings=_settings,
    tables=("profiles", "participants"),
    lineage={
        **copied_from("panels", "user_key"),
        **copied_from("categories", "category_id"),
        **dict.fromkeys(SIGNALS, ("events.signal",)),
    },
)
