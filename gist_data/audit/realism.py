"""How well a simple classifier tells control users from histories. It gates nothing."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from gist_data.audit.sides import FEWEST_USERS, Side, Sides
from gist_data.text.embeddings import unit

_OWNERS_A_SIDE = 1_000
_TASTE_DIMENSIONS = 16


def real_or_drawn_auc(sides: Sides, rng: np.random.Generator) -> float | None:
    """On released items alone, or one rare item would give a real user away. 0.5 is guessing."""
    from sklearn.ensemble import RandomForestClassifier  # slow to import
    from sklearn.metrics import roc_auc_score
    from sklearn.utils.extmath import randomized_svd

    sides = sides.on_items(np.unique(sides.histories.item), rng)
    if min(len(sides.control), len(sides.histories), len(sides.members)) < FEWEST_USERS:
        return None
    size = min(len(sides.control), len(sides.histories), _OWNERS_A_SIDE)
    watched = sides.members.items(
        1 + max(int(side.item.max()) for side in (sides.members, sides.control, sides.histories))
    )
    tastes = unit(randomized_svd(watched, _TASTE_DIMENSIONS, random_state=0)[2].T)  # items that share viewers lie close
    popularity = np.log1p(watched.sum(axis=0))
    features = np.vstack([_features(side.first(size), tastes, popularity) for side in (sides.control, sides.histories)])
    is_drawn = np.repeat([False, True], size)
    forest = RandomForestClassifier(100, min_samples_leaf=3, oob_score=True, random_state=0).fit(features, is_drawn)
    return float(roc_auc_score(is_drawn, forest.oob_decision_function_[:, 1]))


def _features(side: Side, tastes: NDArray, popularity: NDArray) -> NDArray:
    items = side.items(len(tastes))
    distinct = items.sum(axis=1)
    mean_taste, mean_popularity = items @ tastes / distinct[:, None], items @ popularity / distinct
    shares = side.counts / side.lengths[:, None, None]
    return np.column_stack(
        [
            np.log(side.lengths),
            distinct / side.lengths,
            shares.sum(axis=1),
            entr(shares.sum(axis=2)).sum(axis=1),
            mean_taste,
            np.linalg.norm(mean_taste, axis=1),
            mean_popularity,
            items @ popularity**2 / distinct - mean_popularity**2,
        ]
    )
