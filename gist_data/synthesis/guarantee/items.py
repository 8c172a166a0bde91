"""Noisy counts for every item of the catalogue, viewed or not. They alone choose the items that a build uses."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse
from gist_data.synthesis.guarantee.noise import Noise
from gist_data.synthesis.noisy_statistics import NoisyItems
from gist_data.synthesis.windows import periods

_COUNTS_SHARE, _CENSUS_SHARE = 0.95, 0.05
_LOG_OF_MANY_EVENTS = 8
_THRESHOLDS = np.arange(0.25, 6, 0.05)  # in sigmas
_WEIGHT_OF_NOISE = 0.08  # the most that unviewed items may hold of the pool's
_FEWEST_PLACED = 20_000


def measure_items(warehouse: Warehouse, views: pd.DataFrame, config: Config, noise: Noise) -> NoisyItems:
    """`views` has the clipped `say` in each watched item."""
    item_count = warehouse.value("select count(*) from items")
    sums = np.zeros((periods(config), item_count), dtype=np.int64)
    sums[views["period"], views["item_key"]] = views["say"]
    says = noise.add_to(sums.ravel(), _COUNTS_SHARE).reshape(sums.shape)

    users = warehouse.frame(
        "select is_eligible, events + next_events as events from panels join windows using (user_key) "
        "where panel = 'member'"
    )
    heaviness = np.minimum(np.log(users["events"]) / _LOG_OF_MANY_EVENTS, 1)
    census = np.column_stack([users["is_eligible"], ~users["is_eligible"], heaviness]) / np.sqrt(2)
    eligible, light, summed_heaviness = noise.sum(census, _CENSUS_SHARE) * np.sqrt(2)
    everyone = max(eligible + light, 1)
    return NoisyItems(
        says=says.round(3).tolist(),
        sigma=noise.sigma(_COUNTS_SHARE),
        users=everyone,
        eligible_users=eligible,
        usual_events=np.exp(_LOG_OF_MANY_EVENTS * np.clip(summed_heaviness / everyone, 0, 1)),
    )


def noisy_item_counts(counts: NoisyItems, has_text: NDArray, min_viewers: int) -> pd.DataFrame:
    """The table `item_counts`. Its other items, the likeliest to have been watched, are only placed in categories."""
    says = np.where(has_text, np.array(counts.says), -np.inf)
    threshold = counts.sigma * _threshold(says[:, has_text] / counts.sigma)
    viewers = np.round(np.maximum(says, 0) * np.sqrt(counts.usual_events)).astype(np.int64)
    is_common = (says > threshold) & (viewers >= min_viewers)
    placed = min(max(2 * is_common.any(axis=0).sum(), _FEWEST_PLACED), has_text.sum())
    item_keys = np.sort(np.argsort(-says.max(axis=0), kind="stable")[:placed])
    return pd.DataFrame(
        {
            "period": np.repeat(np.arange(len(says), dtype=np.int8), placed),
            "item_key": np.tile(item_keys.astype(np.int32), len(says)),
            "viewers": viewers[:, item_keys].ravel(),
            "weight": np.where(is_common, says - threshold, 0)[:, item_keys].ravel(),
            "is_common": is_common[:, item_keys].ravel(),
            "is_drawable": is_common[:, item_keys].ravel(),
        }
    )


def _threshold(says: NDArray) -> float:
    """Noise is symmetric, so what lies below minus a threshold shows how much of what lies above it is noise."""
    for threshold in _THRESHOLDS:
        if np.maximum(-says - threshold, 0).sum() <= _WEIGHT_OF_NOISE * np.maximum(says - threshold, 0).sum():
            break
    return float(threshold)
