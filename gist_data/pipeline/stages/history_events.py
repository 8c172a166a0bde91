"""Fits the population, and draws histories from the fit."""

from typing import Any

from gist_data.config import DEFAULT_HISTORIES
from gist_data.evidence import SIGNALS
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.storage.files import digest
from gist_data.synthesis.draw.events import Drawn
from gist_data.synthesis.draw.histories import draw_histories
from gist_data.synthesis.draw.independent import NoisyFit, draw_independent_histories
from gist_data.synthesis.fit.population import fit_population
from gist_data.synthesis.noisy_statistics import NoisyTastes
from gist_data.synthesis.pools import setting_of
from gist_data.synthesis.windows import periods


def _settings(build: Build) -> Any:
    return build.config.cohorts.model_dump()


def _compute(build: Build) -> Facts:
    drawn = _from_noisy_fit(build) if build.config.privacy.epsilon else _from_cohorts(build)
    build.warehouse.put("histories", drawn.histories)
    build.warehouse.put("history_events", drawn.events)
    build.warehouse.put("twin_events", drawn.twin_events)
    return {"histories": len(drawn.histories), "events": len(drawn.events), "canary": drawn.canary}


def _from_cohorts(build: Build) -> Drawn:
    fit = fit_population(build.warehouse, build.config, build.window_start, build.facts("item_counts")["seed"])
    return draw_histories(fit, build.config.cohorts, build.key)


def _from_noisy_fit(build: Build) -> Drawn:
    config, stored = build.config, build.fits["tastes"]
    count = config.cohorts.max_histories or DEFAULT_HISTORIES
    settings = [setting_of(build.warehouse, config, build.window_start, period) for period in range(periods(config))]
    fit = NoisyFit(
        seed=digest(stored.id, count, [own.pool.item_keys.tolist() for own in settings]),
        tastes=NoisyTastes.model_validate(stored.noisy),
        settings=settings,
        rule=config.oracle,
        has_times=bool(config.events.time),
    )
    return draw_independent_histories(fit, count, build.key)


STAGE = Stage(
    name="history_events",
    asset="histories",
    group="synthesis",
    description="Synthetic events, drawn from each cohort's profile.",
    compute=_compute,
    upstream=(
        "cohorts",
        "sampled_events",
        "pool_items",
        "profiles",
        "calendar",
        "windows",
        "item_counts",
        "noisy_tastes",
    ),
    settings=_settings,
    tables=("history_events", "histories", "twin_events"),
    lineage={
        **copied_from("pool_items", "item_key"),
        "history_id": ("cohorts.cohort",),
        "signal": tuple(f"profiles.{signal}" for signal in SIGNALS),
    },
)
