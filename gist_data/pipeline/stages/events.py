"""Reads the log."""

from typing import Any

from gist_data.config.sources import Events
from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.pipeline.settings import all_of
from gist_data.pipeline.stage import Stage, StageInputs, copied_from
from gist_data.pipeline.store import Summary
from gist_data.sources.events import read_events
from gist_data.sources.times import UNITS
from gist_data.taxonomy.exchange import check_taxonomy


def _how_it_is_read(inputs: StageInputs) -> Any:
    config, span = inputs.config, inputs.raw_inputs.span
    return {
        "guesses_less": bool(config.privacy.epsilon),
        # Times given as numbers need true dates only in a calendar window.
        "align": config.window.align if config.events.time_format in UNITS else None,
        "last_day_that_takes_rows_back": span and span.end,
    }


def _compute(inputs: StageInputs) -> Summary:
    if inputs.config.taxonomy.path:
        check_taxonomy(inputs.config.taxonomy.path)  # before the heavy work
    raw_inputs, items = inputs.raw_inputs, inputs.warehouse.arrow("from items")
    if outside := raw_inputs.input("log_files").files_outside_span:
        say(f"  {outside:,} files lie in partitions outside the window, and are not read")
    files, opt_outs = raw_inputs.files("log_files"), raw_inputs.opt_outs()
    summary = read_events(
        inputs.config, files, items, opt_outs, inputs.workers, user_secret=inputs.key.user_secret, span=raw_inputs.span
    )
    settings = inputs.config.events
    refusal = summary.refusal(settings)
    if not refusal:
        refusal = " ".join(summary.undecided(settings))
    if refusal:
        raise GistError(" ".join([refusal, *summary.notes]))
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary.dropped.items())
    say(f"  kept {summary.events_kept:,} of {summary.events_read:,} rows" + (f"; dropped {dropped}" if dropped else ""))
    if opted_out := summary.opt_outs:
        say(f"  opt-outs: {opted_out['listed']:,} ids listed, {opted_out['matched']:,} matched")
    for message in summary.warnings():
        warn(message)
    return summary.totals()


STAGE = Stage(
    name="events",
    group="sources",
    description="The log as clean events. Parquet shards by user, with keyed numbers for user ids.",
    compute=_compute,
    upstream=("items",),
    raw_files=lambda config: ("log_files", "excluded_users"),
    files=lambda inputs, summary: list(map(inputs.workers.shard_path, range(summary["shards"]))),
    settings=(*all_of("events", Events), "signals", "engine.shared"),
    also_depends_on=_how_it_is_read,
    also_reads=("privacy.epsilon", "window.align"),
    lineage=copied_from("items", "item_key"),
    row_count_name="events_kept",
    columns={"user_key": "BIGINT", "item_key": "INTEGER", "time_us": "BIGINT", "signal": "TINYINT"},
)
