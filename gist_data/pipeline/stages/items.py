"""Reads the catalogue."""

from typing import Any

from gist_data.display.progress import warn
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage
from gist_data.sources.items import read_items

_NOT_FOR_READING = {"path", "min_viewers", "style", "llm"}


def _settings(build: Build) -> Any:
    config = build.config
    settings = config.items.model_dump(exclude=_NOT_FOR_READING)
    if route := build.inputs.items_route_to_log():
        who_counts = build.inputs.hashed("excluded_users"), config.panels.control, config.items.min_viewers
        log = config.events.model_dump(exclude={"path", "exclude_users"}), config.signals.model_dump()
        return settings, route, who_counts, log, bool(config.privacy.epsilon)
    return settings, config.events.item, config.events.user


def _compute(build: Build) -> Facts:
    files, viewers = build.inputs.item_files(), build.inputs.viewers(build.user_secret)
    read = read_items(build.config, files, viewers=viewers, scratch=build.project.work / "scratch")
    build.warehouse.put("items", read.items)
    for message in read.warnings():
        warn(message)
    return read.counts


STAGE = Stage(
    name="items",
    asset="items",
    group="sources",
    description="The catalogue, with screened text. One row an item.",
    compute=_compute,
    upstream=("captions",),
    raw_files=lambda config: ("log_files",) if config.log_holds_items else ("item_files",),
    settings=_settings,
    tables=("items",),
)
