"""Reads each user's segment, where the config names a table of them."""

from gist_data.config.sources import Users
from gist_data.pipeline.settings import all_of
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.store import Summary
from gist_data.sources.people import read_segments


def _compute(inputs: StageInputs) -> Summary:
    if inputs.config.users:
        segments = read_segments(inputs.config, inputs.raw_inputs.input("user_files"), inputs.key.user_secret)
        inputs.warehouse.put_parts("user_segments", segments)
    else:
        inputs.warehouse.rows("create or replace table user_segments (user_key bigint, segment varchar)")
    return {}


STAGE = Stage(
    name="user_segments",
    group="sources",
    description="Each user's segment, under their keyed number. Only with a [users] section.",
    compute=_compute,
    raw_files=lambda config: ("user_files",),
    settings=(*all_of("users", Users), "events.user", "items.deny"),
    tables=("user_segments",),
    is_used=lambda config: bool(config.users),
)
