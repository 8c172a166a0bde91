"""Counts every item of the catalogue, with noise."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.protection import Query
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.measure.items import measure_items
from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import NoisyItems
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import periods


def _settings(build: Build) -> Any:
    return build.protection.is_guaranteed, build.protection.rho


def _compute(build: Build) -> Facts:
    config, warehouse = build.config, build.warehouse

    def measure(noise: Noise) -> NoisyItems:
        is_eligible = warehouse.arrow("select is_eligible from panels where panel = 'member'")[0].to_numpy()
        return measure_items(item_totals(warehouse, "say", periods(config)), is_eligible, noise)

    settings = (
        warehouse.digest("select item_key, item_id, item_text is null as is_blank from items"),
        config.window.model_dump(exclude={"start", "min_logged_share"}),
        build.window_start,
        config.panels.control,
        config.cohorts.min_events,
    )
    fit = build.protection.fit(Query("items", settings, build.facts("panels")["digests"]["member"], measure))
    fit.put(warehouse)
    return {"fit": fit.id, "sigma": fit.noisy["sigma"], "eligible_users": fit.noisy["eligible_users"]}


STAGE = Stage(
    name="noisy_items",
    asset="noisy_items",
    group="users",
    description="How much each item is watched. Every user's part is bounded, and the sums are noised.",
    compute=_compute,
    upstream=("items", "calendar", "windows", "panels"),
    settings=_settings,
    tables=("noisy_items",),
    is_all_in_its_facts=True,
    is_a_fit=True,
)
