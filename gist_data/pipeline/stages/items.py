"""Reads the catalogue."""

from typing import Any

from gist_data.config.sources import Events, Items
from gist_data.display.progress import warn
from gist_data.pipeline.settings import all_of, values_of
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.store import Summary
from gist_data.sources.items import read_items
from gist_data.sources.languages import is_foreign

_FOR_TEXT_FROM_THE_LOG = (*all_of("events", Events), "signals", "panels.control", "items.min_viewers")


def _how_the_log_is_read(inputs: StageInputs) -> Any:
    """Where the items' text comes from the log, it depends on which users count. A catalogue does not."""
    route = inputs.raw_inputs.items_route_to_log()
    if not route:
        return None
    settings, opt_outs = values_of(inputs.config, _FOR_TEXT_FROM_THE_LOG), inputs.raw_inputs.hashed("excluded_users")
    return route, settings, opt_outs, bool(inputs.config.privacy.epsilon)


def _compute(inputs: StageInputs) -> Summary:
    files, viewers = inputs.raw_inputs.item_files(), inputs.raw_inputs.viewers(inputs.key.user_secret)
    read = read_items(inputs.config, files, viewers=viewers, scratch=inputs.folder / "scratch")
    inputs.warehouse.put("items", read.items)
    for message in read.warnings():
        warn(message)
    texts = read.items["item_text"].drop_null()
    return read.counts | {"is_foreign": is_foreign(texts.to_numpy(zero_copy_only=False).tolist())}


STAGE = Stage(
    name="items",
    group="sources",
    description="The catalogue, with screened text. One row an item.",
    compute=_compute,
    upstream=("captions",),
    raw_files=lambda config: ("log_files",) if config.log_holds_items else ("item_files",),
    settings=(
        *all_of("items", Items, but=("min_viewers", "style", "llm")),
        *("events.user", "events.item", "events.max_bad_share"),
    ),
    also_depends_on=_how_the_log_is_read,
    also_reads=(*_FOR_TEXT_FROM_THE_LOG, "privacy.epsilon"),
    tables=("items",),
)
