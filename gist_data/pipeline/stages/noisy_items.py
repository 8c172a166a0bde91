"""Counts every item of the catalogue, with noise."""

from gist_data.pipeline.protection.base import Query
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.store import Summary
from gist_data.synthesis.measure.items import measure_items
from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import NoisyItems
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.windows import periods, users_outside_control


def _compute(inputs: StageInputs) -> Summary:
    config, warehouse = inputs.config, inputs.warehouse

    def measure(noise: Noise) -> NoisyItems:
        eligible, light = users_outside_control(warehouse)
        return measure_items(item_totals(warehouse, "clipped_views", periods(config)), eligible, light, noise)

    settings = (
        warehouse.digest("select item_key, item_id, item_text is null as is_blank from items"),
        config.window.model_dump(exclude={"start", "min_logged_share"}),
        inputs.window_start,
        config.panels.control,
        config.cohorts.min_events,
    )
    fit = inputs.protection.fit(Query("items", settings, inputs.summaries["windows"]["digests"]["member"], measure))
    fit.put(warehouse)
    return {"fit": fit.id, "sigma": fit.noisy["sigma"], "eligible_users": fit.noisy["eligible_users"]}


STAGE = Stage(
    name="noisy_items",
    group="users",
    description="How much each item is watched. Every user's part is bounded, and the sums are noised.",
    compute=_compute,
    upstream=("items", "calendar", "windows", "panels"),
    also_depends_on=lambda inputs: inputs.protection.fingerprint,
    tables=("noisy_items",),
    is_all_in_its_summary=True,
    is_a_fit=True,
)
