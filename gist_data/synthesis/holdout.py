"""Parts the items between the test split and the others, so that memorising items' categories gains nothing."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.errors import GistError
from gist_data.synthesis.draw.histories import Fit
from gist_data.synthesis.draw.pools import Pool
from gist_data.synthesis.model import NoisyTastes, normalised


def held_out_items(items: pd.DataFrame, share: float, rng: np.random.Generator) -> NDArray:
    """Returns the keys of the test split's items. `items` has `item_key`, `category_id`, `object_text` and `weight`.

    Items with the same text stay together. Each category is dealt in order of weight, so both parts are as popular.
    """
    items = items.assign(text=items["object_text"].str.casefold().str.split().str.join(" "))
    texts = items.groupby("text").agg(category_id=("category_id", "min"), weight=("weight", "sum"))
    held_out = []
    for _, in_category in texts.sort_values("weight", ascending=False, kind="stable").groupby("category_id"):
        dealt = np.floor(share * np.arange(len(in_category) + 1) + rng.random())
        held_out.extend(in_category.index[np.diff(dealt) > 0])
    return items.loc[items["text"].isin(held_out), "item_key"].to_numpy()


def parted(fit: Fit, held_out: NDArray) -> tuple[Fit, Fit]:
    """Returns the fit for the test split, and for the others. A category needs enough items in both parts."""
    category_ids = np.array(fit.tastes.category_ids)
    parts = [
        [_only(pool, np.isin(pool.item_keys, held_out) == is_test) for pool in fit.pools] for is_test in (True, False)
    ]
    sizes = np.array([[pool.sizes(category_ids) for pool in pools] for pools in parts])
    has_enough = sizes.min(axis=0) >= fit.rule.implicit_positives
    if not has_enough.any(axis=1).all():
        raise GistError(
            "No category has enough items for both the test split and the others. Bring splits.holdout_items closer "
            "to 0.5, or remove it."
        )
    tastes = _only_in(fit.tastes, has_enough)
    for_test, for_others = (
        replace(
            fit,
            tastes=tastes,
            pools=[
                _only(pool, np.isin(pool.category_ids, category_ids[is_kept]))
                for pool, is_kept in zip(pools, has_enough, strict=True)
            ],
        )
        for pools in parts
    )
    return for_test, for_others


def _only(pool: Pool, is_kept: NDArray) -> Pool:
    return Pool(pool.category_ids[is_kept], pool.item_keys[is_kept], pool.weights[is_kept])


def _only_in(tastes: NoisyTastes, is_kept: NDArray) -> NoisyTastes:
    """`is_kept` is by period and category."""
    windows = [
        window.model_copy(
            update={
                "category_shares": normalised(window.category_shares * kept).tolist(),
                "cohort_likes": (window.cohort_likes * kept).tolist(),
            }
        )
        for window, kept in zip(tastes.windows, is_kept, strict=True)
    ]
    return tastes.model_copy(update={"windows": windows})
