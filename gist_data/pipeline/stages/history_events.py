"""Fits the population, and draws histories from the fit."""

from typing import Any

from gist_data.evidence import SIGNALS
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.synthesis.draw.histories import draw_histories
from gist_data.synthesis.fit.population import fit_population


def _settings(build: Build) -> Any:
    return build.config.cohorts.model_dump()


def _compute(build: Build) -> Facts:
    fit = fit_population(build.warehouse, build.config, build.window_start, build.facts("item_counts")["seed"])
    drawn = draw_histories(fit, build.config.cohorts, build.key)
    build.warehouse.put("histories", drawn.histories)
    build.warehouse.put("history_events", drawn.events)
    build.warehouse.put("twin_events", drawn.twin_events)
    return {"histories": len(drawn.histories), "events": len(drawn.events), "canary": drawn.canary}


STAGE = Stage(
    name="history_events",
    asset="histories",
    group="synthesis",
    description="Synthetic events, drawn from each cohort's profile.",
    compute=_compute,
    upstream=("cohorts", "sampled_events", "pool_items", "profiles", "calendar", "windows", "item_counts"),
    settings=_settings,
    tables=("history_events", "histories", "twin_events"),
    lineage={
        **copied_from("pool_items", "item_key"),
        "history_id": ("cohorts.cohort",),
        "signal": tuple(f"profiles.{signal}" for signal in SIGNALS),
    },
)
