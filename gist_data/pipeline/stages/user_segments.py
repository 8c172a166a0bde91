"""Reads each user's segment, where the config names a table of them."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage
from gist_data.sources.people import read_segments


def _settings(build: Build) -> Any:
    config = build.config
    return config.users and (config.users.model_dump(exclude={"path"}), config.events.user, config.items.deny)


def _compute(build: Build) -> Facts:
    if build.config.users:
        build.warehouse.put(
            "user_segments", read_segments(build.config, build.inputs.input("user_files"), build.user_secret)
        )
    else:
        build.warehouse.rows("create or replace table user_segments (user_key bigint, segment varchar)")
    return {}


STAGE = Stage(
    name="user_segments",
    asset="user_segments",
    group="sources",
    description="Each user's segment, under their keyed number. Only with a [users] section.",
    compute=_compute,
    raw_files=lambda config: ("user_files",),
    settings=_settings,
    tables=("user_segments",),
    is_optional=True,
)
