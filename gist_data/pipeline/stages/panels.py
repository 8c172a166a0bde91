"""Sets the held-out users aside."""

from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.store import Summary
from gist_data.synthesis.windows import make_panels, require_a_cohort


def _compute(inputs: StageInputs) -> Summary:
    eligible = make_panels(inputs.warehouse, inputs.config)
    require_a_cohort(eligible["member"], inputs.config)
    return eligible


STAGE = Stage(
    name="panels",
    group="users",
    description="The users whom histories are modelled on, and the control, which is held out.",
    compute=_compute,
    upstream=("windows",),
    settings=("panels.control", "cohorts.min_events", "cohorts.min_users"),
    tables=("panels",),
    lineage=copied_from("windows", "user_key", "start_us") | {"is_eligible": ("windows.events",)},
)
