"""Sets the held-out users aside."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.windows import make_panels, require_a_cohort, window_digests


def _settings(build: Build) -> Any:
    return build.config.panels.control, build.config.cohorts.min_events, build.config.cohorts.min_users


def _compute(build: Build) -> Facts:
    eligible = make_panels(build.warehouse, build.config)
    require_a_cohort(eligible["member"], build.config)
    digests = window_digests(build.warehouse, build.workers, build.config, build.shards)
    return eligible | {"digests": {panel: build.key.derive("window", own)[:32] for panel, own in digests.items()}}


STAGE = Stage(
    name="panels",
    asset="panels",
    group="users",
    description="Who has a say in the release, and the control, which has none.",
    compute=_compute,
    upstream=("events", "windows"),
    settings=_settings,
    tables=("panels",),
    lineage=copied_from("windows", "user_key", "start_us") | {"is_eligible": ("windows.events",)},
)
