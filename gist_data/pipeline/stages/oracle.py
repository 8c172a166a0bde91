"""Applies the evidence rule to the histories."""

from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.store import Summary
from gist_data.synthesis.labels import make_oracle


def _compute(inputs: StageInputs) -> Summary:
    return make_oracle(inputs.warehouse, inputs.config.oracle)


STAGE = Stage(
    name="oracle",
    group="labels",
    description="Each history's interests, by the evidence rule.",
    compute=_compute,
    upstream=("histories", "taxonomy"),
    settings=("oracle",),
    tables=("oracle", "twin_oracle"),
    lineage=copied_from("histories", "history_id", "period") | copied_from("taxonomy", "category_id"),
)
