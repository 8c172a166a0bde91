"""Measures the members' cohorts and habits, with noise."""

import pyarrow as pa

from gist_data.errors import GistError
from gist_data.pipeline.protection.base import Query
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.stages.noisy_weights import pools_with
from gist_data.pipeline.store import Summary
from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.measure.tastes import fewest_clear_members, measure_tastes
from gist_data.synthesis.model import NoisyTastes


def _compute(inputs: StageInputs) -> Summary:
    config, warehouse = inputs.config, inputs.warehouse
    more_noise = inputs.summaries["noise"]["more_noise"]
    pools = pools_with(inputs, more_noise["items"])
    true_members = []

    def measure(noise: Noise) -> NoisyTastes:
        share = inputs.summaries["profiles"]["share"]
        tastes, members = measure_tastes(inputs.real_data.members, pools, config, noise, sampled_share=share)
        true_members.extend(members.tolist())
        return tastes

    labels = "select item_key, category_id from item_categories"
    settings = (
        inputs.summaries["noisy_items"]["fit"],
        warehouse.digest(f"{labels} semi join (from item_counts where is_common) using (item_key)"),
        [sorted(set(pool.category_ids.tolist())) for pool in pools],
        inputs.summaries["neighbours"]["digest"],
        [inputs.summaries["profiles"][share] for share in ("share", "sequence_share")],
        config.oracle.model_dump(),
        config.cohorts.min_users,
        [config.users.segments] if config.users else None,
    )
    log = (
        inputs.summaries["windows"]["digests"]["member"],
        warehouse.digest(f"{labels} semi join (from item_viewers where viewers > 0) using (item_key)"),
        warehouse.digest("select user_key, segment from participants where panel = 'member'"),
    )
    fit = inputs.protection.fit(Query("tastes", settings, log, measure, more_noise["tastes"]))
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
        "members": pa.array([None] * count if inputs.protection.is_guaranteed else true_members, pa.int64()),
    }
    warehouse.put("cohorts", pa.table(cohorts))
    return {"fit": fit.id, "members": round(tastes.members), "cohorts": count}


STAGE = Stage(
    name="cohorts",
    group="synthesis",
    description="Groups of similar members, and the population's habits. Every figure is a noisy sum.",
    compute=_compute,
    upstream=(
        *("items", "events", "windows", "panels", "user_segments", "noisy_items", "item_counts", "taxonomy"),
        *("excluded_items", "item_pools", "neighbours", "profiles", "samples", "noise"),
    ),
    settings=("cohorts.min_users", "oracle"),
    also_depends_on=lambda inputs: inputs.protection.fingerprint,
    tables=("cohorts", "noisy_tastes"),
    is_all_in_its_summary=True,
    is_a_fit=True,
)
