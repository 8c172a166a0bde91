"""Finds each user's window."""

from gist_data.config import Window
from gist_data.pipeline.settings import all_of
from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.store import Summary
from gist_data.synthesis.windows import make_windows


def _compute(inputs: StageInputs) -> Summary:
    summary = make_windows(inputs.warehouse, inputs.workers, inputs.config, inputs.shards, inputs.window_start)
    keyed = {panel: inputs.key.derive("window", rows_digest)[:32] for panel, rows_digest in summary["digests"].items()}
    return summary | {"digests": keyed}


STAGE = Stage(
    name="windows",
    group="users",
    description="Each user's window. Also counts each item's viewers in it.",
    compute=_compute,
    upstream=("events", "calendar", "items"),
    settings=(*all_of("window", Window, but=("start", "min_logged_share")), "panels.control"),
    tables=("windows", "item_viewers"),
    lineage=copied_from("events", "user_key") | {"start_us": ("events.time_us",)},
)
