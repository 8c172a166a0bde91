"""Chooses the window's first day."""

from gist_data.config import Window
from gist_data.display.progress import say
from gist_data.errors import GistError
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.store import Summary
from gist_data.synthesis.windows import choose_start, logged_share, shortfall, users_by_day


def _compute(inputs: StageInputs) -> Summary:
    by_day = users_by_day(inputs.workers, inputs.config, inputs.shards)
    start = choose_start(by_day, inputs.config)
    if start:
        say(f"  The window opens on {start}")
    if refusal := shortfall(by_day, inputs.config, start):
        raise GistError(refusal)
    return {
        "start": str(start or ""),
        "is_partly_logged": logged_share(by_day, inputs.config, start) < Window().min_logged_share,
    }


STAGE = Stage(
    name="calendar",
    group="users",
    description="The day on which the window opens. By default it ends on the log's last busy day.",
    compute=_compute,
    upstream=("events",),
    settings=("window", "panels.control"),
    is_all_in_its_summary=True,
)
