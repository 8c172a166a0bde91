"""Counts each member's events."""

from gist_data.evidence import SIGNALS
from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.store import Summary
from gist_data.synthesis.measure.accounting import share_that_suffices
from gist_data.synthesis.participants import make_profiles
from gist_data.synthesis.windows import periods

_SEGMENTS_IF_UNLISTED = 12
_PROFILES_PER_SEQUENCE = 4  # taste, order and drift are only a few figures, so fewer members suffice


def _share(inputs: StageInputs, one_in: int = 1) -> float:
    """Returns the share of the eligible users to profile. Only their noisy count may decide it."""
    config = inputs.config
    segments = 0
    if config.users:
        segments = len(config.users.segments) if config.users.segments else _SEGMENTS_IF_UNLISTED
    return share_that_suffices(
        one_in * inputs.summaries["noisy_items"]["eligible_users"],
        sum(inputs.protection.rho.values()),
        categories=inputs.summaries["taxonomy"]["categories"],
        periods=periods(config),
        segments=segments,
    )


def _compute(inputs: StageInputs) -> Summary:
    summary = make_profiles(inputs.warehouse, inputs.workers, inputs.config, inputs.shards, share=_share(inputs))
    return summary | {"sequence_share": _share(inputs, _PROFILES_PER_SEQUENCE)}


STAGE = Stage(
    name="profiles",
    group="synthesis",
    description="Each member's events by category and signal.",
    compute=_compute,
    upstream=("items", "item_pools", "events", "panels", "taxonomy", "user_segments", "noisy_items"),
    also_depends_on=lambda inputs: _share(inputs, _PROFILES_PER_SEQUENCE),
    tables=("profiles", "participants"),
    lineage={
        **copied_from("panels", "user_key"),
        **copied_from("taxonomy", "category_id"),
        **dict.fromkeys(SIGNALS, ("events.signal",)),
    },
)
