"""Samples real users' events."""

from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.synthesis.participants import make_samples


def _compute(inputs: StageInputs) -> None:
    make_samples(inputs.warehouse, inputs.workers, inputs.shards, share=inputs.summaries["profiles"]["share"])


STAGE = Stage(
    name="samples",
    group="synthesis",
    description="A bounded sample of real users' events. The audits attack them, and compare histories with them.",
    compute=_compute,
    upstream=("events", "panels", "profiles"),
    tables=("sampled_events", "sampled_users"),
    lineage=copied_from("events", "user_key", "item_key", "time_us", "signal"),
)
