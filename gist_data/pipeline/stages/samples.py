"""Samples real users' events."""

from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.synthesis.measure.sequences import member_figures
from gist_data.synthesis.neighbours import Neighbours
from gist_data.synthesis.participants import make_samples


def _compute(inputs: StageInputs) -> None:
    profiles = inputs.summaries["profiles"]
    sequences = make_samples(
        inputs.warehouse,
        inputs.workers,
        inputs.shards,
        share=profiles["share"],
        sequence_share=profiles["sequence_share"],
    )
    inputs.warehouse.put(
        "member_figures", member_figures(sequences, Neighbours.read(inputs.folder), inputs.config.oracle)
    )


STAGE = Stage(
    name="samples",
    group="synthesis",
    description="Bounded samples of real users' events. The audits use one, and taste, order and drift the other.",
    compute=_compute,
    upstream=("events", "panels", "taxonomy", "item_pools", "neighbours", "profiles"),
    settings=("oracle",),
    tables=("sampled_events", "sampled_users", "member_figures"),
    lineage=copied_from("events", "user_key", "item_key", "time_us", "signal"),
)
