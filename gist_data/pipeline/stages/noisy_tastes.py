"""Under a guarantee, fits cohorts and the population with noise."""

from typing import Any

import numpy as np

from gist_data.pipeline.build import Build
from gist_data.pipeline.fits import obtain_fit
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.fit.profiles import member_segments
from gist_data.synthesis.guarantee.members import read_members
from gist_data.synthesis.guarantee.noise import Noise
from gist_data.synthesis.guarantee.tastes import measure_tastes, require_clear_members
from gist_data.synthesis.noisy_statistics import NoisyTastes
from gist_data.synthesis.windows import periods


def _settings(build: Build) -> Any:
    return build.config.privacy.epsilon


def _compute(build: Build) -> Facts:
    config, warehouse = build.config, build.warehouse
    if not config.privacy.epsilon:
        return {}
    pools = warehouse.frame("select distinct period, category_id from item_pools order by all")

    def measure(noise: Noise) -> NoisyTastes:
        category_ids, category = np.unique(pools["category_id"], return_inverse=True)
        has_pool = np.zeros((periods(config), len(category_ids)), dtype=bool)
        has_pool[pools["period"], category] = True
        windows, segments = read_members(warehouse, build.workers, build.shards, config), member_segments(warehouse)
        return measure_tastes(
            windows, segments, has_pool, config, noise, sampled_share=build.facts("profiles")["share"]
        )

    settings = (
        build.facts("noisy_items")["fit"],
        warehouse.digest("select item_key, category_id from item_categories"),
        pools.to_numpy().tolist(),
        config.oracle.model_dump(),
        config.cohorts.min_users,
        config.users and config.users.model_dump(exclude={"path"}, exclude_defaults=True),
    )
    fit = obtain_fit(build, "tastes", settings, measure)
    tastes = NoisyTastes.model_validate(fit.noisy)
    require_clear_members(tastes, fit.rho, config)
    return {"fit": fit.id, "members": round(tastes.members), "cohorts": len(tastes.cohort_shares)}


STAGE = Stage(
    name="noisy_tastes",
    asset="noisy_tastes",
    group="synthesis",
    description="Noisy cohorts and statistics, stored and charged to the ledger. Only with privacy.epsilon.",
    compute=_compute,
    upstream=("noisy_items", "events", "panels", "categories", "pool_items", "profiles"),
    settings=_settings,
    is_optional=True,
    is_all_in_its_facts=True,
    keeps_its_own_results=True,
)
