"""Counts each member's events."""

from gist_data.evidence import SIGNALS
from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.store import Summary
from gist_data.synthesis.measure.accounting import share_that_suffices
from gist_data.synthesis.participants import make_profiles
from gist_data.synthesis.windows import periods

_SEGMENTS_IF_UNLISTED = 12


def _share(inputs: StageInputs) -> float:
    """Of the eligible users, who are profiled. Only their noisy count may decide it."""
    config = inputs.config
    return share_that_suffices(
        inputs.summaries["noisy_items"]["eligible_users"],
        sum(inputs.protection.rho.values()),
        categories=inputs.summaries["taxonomy"]["categories"],
        periods=periods(config),
        segments=(len(config.users.segments or ()) or _SEGMENTS_IF_UNLISTED) if config.users else 0,
    )


def _compute(inputs: StageInputs) -> Summary:
    return make_profiles(inputs.warehouse, inputs.workers, inputs.config, inputs.shards, share=_share(inputs))


STAGE = Stage(
    name="profiles",
    group="synthesis",
    description="Each member's events by category and signal.",
    compute=_compute,
    upstream=("item_pools", "events", "panels", "taxonomy", "user_segments", "noisy_items"),
    also_depends_on=_share,
    tables=("profiles", "participants"),
    lineage={
        **copied_from("panels", "user_key"),
        **copied_from("taxonomy", "category_id"),
        **dict.fromkeys(SIGNALS, ("events.signal",)),
    },
)
