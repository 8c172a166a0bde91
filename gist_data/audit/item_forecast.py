"""What would become of the items with more views, less noise or another threshold, by a fresh draw of the noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gist_data.synthesis.model import normalised
from gist_data.synthesis.weights import item_weights

POPULARITY_QUANTILES = [0.2, 0.4, 0.6, 0.8]


@dataclass(frozen=True)
class ItemForecast:
    views: NDArray  # clipped, by period and item
    sigma: float
    more_noise: float
    min_viewers: int
    viewers: NDArray  # by item, in the first period
    category: NDArray  # by item, as a column of `held`; -1 for one that cannot be drawn
    held: NDArray  # distinct items, by sampled member and category
    seed: int

    @cached_property
    def _weights(self) -> NDArray:
        rng = np.random.default_rng(self.seed)
        noisy = self.views + rng.normal(0, self.sigma, self.views.shape)
        return item_weights(noisy, self.sigma, min_viewers=self.min_viewers, rng=rng, more_noise=self.more_noise)[0]

    def coverage(self) -> float:
        """The share of the views that are on releasable items."""
        return float(self.viewers[self._weights > 0].sum() / self.viewers.sum())

    def popularity_distance(self) -> float:
        """The total variation between the weights and the views, over bands that each hold a fifth of the views."""
        is_drawable = self.category >= 0
        viewers, views = self.viewers[is_drawable], self.views[0, is_drawable]
        band = np.searchsorted(
            np.quantile(viewers, POPULARITY_QUANTILES, weights=viewers, method="inverted_cdf"), viewers
        )
        real, drawn = (normalised(np.bincount(band, values)) for values in (views, self._weights[is_drawable]))
        return float(np.abs(real - drawn).sum() / 2)

    def crowding(self) -> float:
        """The mean share of a member's items that lie beyond half of their category's pool."""
        pooled = self.category[(self._weights > 0) & (self.category >= 0)]
        room = np.bincount(pooled, minlength=self.held.shape[1]) / 2
        return float(np.mean(np.maximum(self.held - room, 0).sum(axis=1) / self.held.sum(axis=1)))
