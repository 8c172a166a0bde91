"""A build's item weights and pools, from its stored counts."""

import numpy as np
from numpy.typing import NDArray

from gist_data.pipeline.build import Build
from gist_data.pipeline.fits import StoredFit
from gist_data.synthesis.draw.items import Pool, pools_of
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.weights import item_weights


def weights_of(build: Build, more_noise: float = 1) -> NDArray:
    """By period and item key."""
    noisy = StoredFit.of(build.warehouse, "items").noisy
    has_text = build.warehouse.arrow("select item_text is not null from items order by item_key")[0].to_numpy()
    return has_text * item_weights(
        np.array(noisy["says"]),
        noisy["sigma"],
        min_viewers=build.config.items.min_viewers,
        rng=build.key.rng("item weights", build.facts("noisy_items")["fit"]),
        more_noise=more_noise,
    )


def pools_with(build: Build, more_noise: float) -> list[Pool]:
    """By period. More noise takes items away from `item_pools`, and adds none."""
    pooled = build.warehouse.frame("select period, item_key from item_pools")
    weights = weights_of(build, more_noise)
    was_pooled = np.zeros(weights.shape, dtype=bool)
    was_pooled[pooled["period"], pooled["item_key"]] = True
    return pools_of(weights * was_pooled, drawable_categories(build.warehouse), build.config.oracle)
