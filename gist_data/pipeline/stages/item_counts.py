"""Finds the items whose noisy counts let them be released."""

from typing import Any

import numpy as np
import pandas as pd

from gist_data.pipeline.build import Build
from gist_data.pipeline.noisy_weights import weights_of
from gist_data.pipeline.stage import Facts, Stage, copied_from
from gist_data.pipeline.too_small import too_few_items


def _settings(build: Build) -> Any:
    return build.config.items.min_viewers


def _compute(build: Build) -> Facts:
    weights = weights_of(build).max(axis=0)
    common = np.flatnonzero(weights)
    if len(common) < build.config.oracle.implicit_positives:
        raise too_few_items(build, "hardly any item has enough viewers to stand clear of the noise")
    # The other watched items are only placed in categories, which tells nothing of them to anyone.
    build.warehouse.rows(
        "create or replace table item_counts as select item_key, coalesce(weight, 0) as weight, weight is not null "
        "as is_common from common full join (select distinct item_key from item_viewers) using (item_key)",
        common=pd.DataFrame({"item_key": common.astype(np.int32), "weight": weights[common]}),
    )
    return {"common_items": len(common)}


STAGE = Stage(
    name="item_counts",
    asset="item_counts",
    group="users",
    description="The items that stand clear of the noise. No others are released, or shape the categories.",
    compute=_compute,
    upstream=("windows", "panels", "items", "noisy_items"),
    settings=_settings,
    tables=("item_counts",),
    lineage=copied_from("items", "item_key"),
)
