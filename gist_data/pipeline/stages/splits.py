"""Deals the histories into splits."""

from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.synthesis.labels import make_splits


def _compute(inputs: StageInputs) -> None:
    make_splits(inputs.warehouse, inputs.config.splits, inputs.key)


STAGE = Stage(
    name="splits",
    group="labels",
    description="Train, validation and test. No history is in two.",
    compute=_compute,
    upstream=("histories",),
    settings=("splits",),
    tables=("splits",),
    lineage=copied_from("histories", "history_id"),
)
