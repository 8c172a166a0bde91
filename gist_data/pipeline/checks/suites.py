"""Our Great Expectations suites, each with the table that it is run on and the numbers that its rules name.

A small table is given whole. A large one is given as a summary in SQL that covers every row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gist_data.engine.warehouse import MICROSECONDS_A_DAY, statement
from gist_data.evidence import SIGNALS
from gist_data.pipeline.build import Build
from gist_data.synthesis.labels import compute_oracle
from gist_data.synthesis.model import DAY
from gist_data.synthesis.windows import EPOCH, NOMINAL_START


@dataclass(frozen=True)
class Suite:
    """Its rules are in `expectations/<name>.json`."""

    name: str
    stage: str  # the last one whose tables it covers
    table: Callable[[Build], pd.DataFrame]
    parameters: Callable[[Build], dict[str, Any]] = lambda build: {}
    team_table: Callable[[Build], pd.DataFrame] | None = None  # if a team may add a suite of this name


def _in_sql(name: str) -> Callable[[Build], pd.DataFrame]:
    return lambda build: build.warehouse.frame(statement(f"checks/{name}"))


def _events_by_day_and_signal(build: Build) -> pd.DataFrame:
    by_shard = build.workers.query(
        "checks/events", build.shards, has_times=bool(build.config.events.time), day_us=MICROSECONDS_A_DAY
    )
    return build.warehouse.frame(statement("checks/events_of_all_shards"), by_shard=by_shard)


def _event_parameters(build: Build) -> dict[str, Any]:
    return {
        "events_kept": build.summary("events")["events_kept"],
        "last_item_key": build.warehouse.value("select count(*) - 1 from items"),
    }


def _daily_summary(build: Build) -> pd.DataFrame:
    """No user is in two shards, so the shards' counts of users add up."""
    by_shard = build.workers.query(
        "checks/days", build.shards, has_times=bool(build.config.events.time), day_us=MICROSECONDS_A_DAY
    ).to_pandas()
    days = by_shard.groupby("day", dropna=False)[["events", "users", *SIGNALS]].sum().reset_index()
    return days.assign(day=pd.to_datetime(days["day"], unit="D"))


def _histories(build: Build) -> pd.DataFrame:
    return build.warehouse.frame(
        statement("checks/histories"),
        recomputed_oracle=compute_oracle(build.warehouse, "history_events", build.config.oracle),
        first_second=DAY * ((build.window_start or NOMINAL_START) - EPOCH).days,
        window_seconds=DAY * build.config.window.days,
    )


def _history_parameters(build: Build) -> dict[str, Any]:
    return {
        "cohorts": [cohort for (cohort,) in build.warehouse.rows("select cohort from cohorts order by cohort")],
        "min_events": build.config.cohorts.min_events,
        "last_second": DAY * build.config.window.days - 1,
    }


def _splits(build: Build) -> pd.DataFrame:
    return build.warehouse.frame(statement("checks/splits"), holds_items_out=bool(build.config.splits.holdout_items))


SUITES = {
    suite.name: suite
    for suite in (
        Suite("catalogue", "items", _in_sql("catalogue")),
        Suite("events", "events", _events_by_day_and_signal, _event_parameters, team_table=_daily_summary),
        Suite("taxonomy", "taxonomy", _in_sql("taxonomy")),
        Suite("items", "item_pools", _in_sql("items"), team_table=_in_sql("items")),
        Suite("members", "profiles", _in_sql("members")),
        Suite("cohorts", "cohorts", _in_sql("cohorts"), lambda build: {"min_users": build.config.cohorts.min_users}),
        Suite("histories", "oracle", _histories, _history_parameters, team_table=_in_sql("history_summary")),
        Suite("splits", "splits", _splits),
    )
}
