"""Reads the log."""

from typing import Any

from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.sources.events import read_events
from gist_data.sources.times import UNITS
from gist_data.taxonomy.exchange import check_taxonomy


def _settings(build: Build) -> Any:
    config = build.config
    return (
        config.events.model_dump(exclude={"path", "exclude_users"}),
        config.signals.model_dump(),
        config.engine.shared,
        bool(config.privacy.epsilon),
        config.window.align if config.events.time_format in UNITS else None,
    )


def _compute(build: Build) -> Facts:
    if build.config.taxonomy.path:
        check_taxonomy(build.config.taxonomy.path)
    inputs, items = build.inputs, build.warehouse.arrow("from items")
    if outside := inputs.input("log_files").files_outside_span:
        say(f"  {outside:,} files lie in partitions outside the window, and are not read")
    files, opt_outs = inputs.files("log_files"), inputs.opt_outs()
    summary = read_events(build.config, files, items, opt_outs, build.workers, user_secret=build.user_secret)
    settings = build.config.events
    if refusal := summary.refusal(settings) or " ".join(summary.undecided(settings)):
        raise GistError(" ".join([refusal, *summary.notes]))
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary.dropped.items())
    say(f"  kept {summary.events_kept:,} of {summary.events_read:,} rows" + (f"; dropped {dropped}" if dropped else ""))
    if opted_out := summary.opt_outs:
        say(f"  opt-outs: {opted_out['listed']:,} ids listed, {opted_out['matched']:,} matched")
    for message in summary.warnings():
        warn(message)
    return summary.facts()


STAGE = Stage(
    name="events",
    asset="events",
    group="sources",
    description="The log as clean events. Parquet shards by user, with keyed numbers for user ids.",
    compute=_compute,
    upstream=("items",),
    raw_files=lambda config: ("log_files", "excluded_users"),
    files=lambda build, facts: list(map(build.workers.shard_path, range(facts["shards"]))),
    settings=_settings,
    lineage=copied_from("items", "item_key"),
    row_count_fact="events_kept",
    columns={"user_key": "BIGINT", "item_key": "INTEGER", "time_us": "BIGINT", "signal": "TINYINT"},
)
