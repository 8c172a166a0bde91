"""Counts each member's events."""

from gist_data.evidence import SIGNALS
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.measure.accounting import share_that_suffices
from gist_data.synthesis.participants import make_profiles
from gist_data.synthesis.windows import periods

_SEGMENTS_IF_UNLISTED = 12


def _share(build: Build) -> float:
    """Of the eligible users, who are profiled. Only their noisy count may decide it."""
    config = build.config
    return share_that_suffices(
        build.facts("noisy_items")["eligible_users"],
        sum(build.protection.rho.values()),
        categories=build.facts("categories")["categories"],
        periods=periods(config),
        segments=(len(config.users.segments or ()) or _SEGMENTS_IF_UNLISTED) if config.users else 0,
    )


def _compute(build: Build) -> Facts:
    return make_profiles(build.warehouse, build.workers, build.config, build.shards, share=_share(build))


STAGE = Stage(
    name="profiles",
    asset="profiles",
    group="synthesis",
    description="Each member's events by category and signal.",
    compute=_compute,
    upstream=("pool_items", "events", "panels", "categories", "user_segments", "noisy_items"),
    settings=_share,
    tables=("profiles", "participants"),
    lineage={
        **copied_from("panels", "user_key"),
        **copied_from("categories", "category_id"),
        **dict.fromkeys(SIGNALS, ("events.signal",)),
    },
)
