"""A build's item weights and pools, from its stored counts."""

import numpy as np
from numpy.typing import NDArray

from gist_data.pipeline.stage import StageInputs
from gist_data.project.fits import stored_items
from gist_data.synthesis.draw.pools import Pool, pools_of
from gist_data.synthesis.pools import drawable_categories
from gist_data.synthesis.weights import item_weights


def weights_of(inputs: StageInputs, more_noise: float = 1) -> NDArray:
    """Returns the items' weights, by period and item key."""
    noisy = stored_items(inputs.warehouse)
    has_text = inputs.warehouse.arrow("select item_text is not null from items order by item_key")[0].to_numpy()
    return has_text * item_weights(
        np.array(noisy.clipped_views),
        noisy.sigma,
        min_viewers=inputs.config.items.min_viewers,
        rng=inputs.key.rng("item weights", inputs.summaries["noisy_items"]["fit"]),
        more_noise=more_noise,
    )


def pools_with(inputs: StageInputs, more_noise: float) -> list[Pool]:
    """Returns each period's pool. More noise takes items away from `item_pools`, and adds none."""
    pooled = inputs.warehouse.frame("select period, item_key from item_pools")
    weights = weights_of(inputs, more_noise)
    was_pooled = np.zeros(weights.shape, dtype=bool)
    was_pooled[pooled["period"], pooled["item_key"]] = True
    return pools_of(weights * was_pooled, drawable_categories(inputs.warehouse), inputs.config.oracle)
