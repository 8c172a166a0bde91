"""Measures the members' cohorts and habits, with noise."""

from typing import Any

import pyarrow as pa

from gist_data.errors import GistError
from gist_data.pipeline.build import Build
from gist_data.pipeline.noisy_weights import pools_with
from gist_data.pipeline.protection import Query
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.measure.tastes import fewest_clear_members, measure_tastes
from gist_data.synthesis.model import NoisyTastes


def _compute(build: Build) -> Facts:
    config, warehouse, more = build.config, build.warehouse, build.facts("noise")["more_noise"]
    pools, true_members = pools_with(build, more["items"]), []

    def measure(noise: Noise) -> NoisyTastes:
        share = build.facts("profiles")["share"]
        tastes, members = measure_tastes(build.members, pools, config, noise, sampled_share=share)
        true_members.extend(members.tolist())
        return tastes

    labels = "select item_key, category_id from item_categories"
    settings = (
        build.facts("noisy_items")["fit"],
        warehouse.digest(f"{labels} semi join (from item_counts where is_common) using (item_key)"),
        [sorted(set(pool.category_ids.tolist())) for pool in pools],
        build.facts("profiles")["share"],
        config.oracle.model_dump(),
        config.cohorts.min_users,
        config.users and [config.users.segments],
    )
    log = (
        build.facts("panels")["digests"]["member"],
        warehouse.digest(f"{labels} semi join (from item_viewers where viewers > 0) using (item_key)"),
        warehouse.digest("select user_key, segment from participants where panel = 'member'"),
    )
    fit = build.protection.fit(Query("tastes", settings, log, measure, more["tastes"]))
    tastes = NoisyTastes.model_validate(fit.noisy)
    if tastes.members < fewest_clear_members(fit.rho, config.cohorts.min_users):
        raise GistError(
            "The noise drowns this log's members. Use a larger log, or raise or remove any privacy.epsilon; "
            "`gist-data preview` says what the log affords."
        )
    fit.put(warehouse)
    count = len(tastes.cohort_members)
    cohorts = {
        "cohort": range(count),
        "segment": pa.array(tastes.cohort_segments, pa.string()),
        "noisy_members": tastes.cohort_members,
        # Under a guarantee no true count may stop a release.
        "members": pa.array([None] * count if build.protection.is_guaranteed else true_members, pa.int64()),
    }
    warehouse.put("cohorts", pa.table(cohorts))
    return {"fit": fit.id, "members": round(tastes.members), "cohorts": count}


def _settings(build: Build) -> Any:
    return build.protection.rho


STAGE = Stage(
    name="cohorts",
    asset="cohorts",
    group="synthesis",
    description="Groups of similar members, and the population's habits. Every figure is a noisy sum.",
    compute=_compute,
    upstream=(
        *("items", "events", "windows", "panels", "user_segments", "noisy_items", "item_counts", "categories"),
        *("excluded_items", "pool_items", "profiles", "noise"),
    ),
    settings=_settings,
    tables=("cohorts", "noisy_tastes"),
    is_all_in_its_facts=True,
    is_a_fit=True,
)
