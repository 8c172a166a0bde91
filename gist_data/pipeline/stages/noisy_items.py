"""Under a guarantee, counts every item of the catalogue with noise."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.fits import obtain_fit
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.guarantee.items import measure_items
from gist_data.synthesis.guarantee.noise import Noise
from gist_data.synthesis.item_counts import clipped_views
from gist_data.synthesis.noisy_statistics import NoisyItems


def _settings(build: Build) -> Any:
    return build.config.privacy.epsilon


def _compute(build: Build) -> Facts:
    config, warehouse = build.config, build.warehouse
    if not config.privacy.epsilon:
        return {}

    def measure(noise: Noise) -> NoisyItems:
        return measure_items(warehouse, clipped_views(warehouse), config, noise)

    settings = (
        warehouse.digest("select item_key, item_id, item_text is null as is_blank from items"),
        config.events.model_dump(exclude={"path", "exclude_users", "max_bad_share"}, exclude_defaults=True),
        config.signals.model_dump(),
        config.window.model_dump(),
        config.panels.control,
        config.cohorts.min_events,
    )
    return {"fit": obtain_fit(build, "items", settings, measure).id}


STAGE = Stage(
    name="noisy_items",
    asset="noisy_items",
    group="users",
    description="Noisy counts of every item, stored and charged to the ledger. Only with privacy.epsilon.",
    compute=_compute,
    upstream=("items", "events", "windows", "panels"),
    settings=_settings,
    is_optional=True,
    is_all_in_its_facts=True,
    keeps_its_own_results=True,
)
