"""How well a simple classifier tells control users from histories. It gates nothing."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from gist_data.audit.coherence import Wording, starting_or_stopping, staying
from gist_data.audit.sides import FEWEST_USERS, Side, Sides
from gist_data.evidence import EvidenceRule
from gist_data.text.embeddings import unit

_OWNERS_PER_SIDE = 1_000
_TREES = 100
_TASTE_DIMENSIONS = 16


def real_or_drawn_auc(sides: Sides, wording: Wording, rule: EvidenceRule, rng: np.random.Generator) -> float | None:
    """Returns a random forest's out-of-bag AUC, where 0.5 is guessing.

    It sees released items alone, since one rare item would give a real user away.
    """
    from sklearn.ensemble import RandomForestClassifier  # slow to import
    from sklearn.metrics import roc_auc_score
    from sklearn.utils.extmath import randomized_svd

    sides = replace(sides, histories=sides.histories.first(2 * _OWNERS_PER_SIDE))  # some may be left with no event
    sides = sides.on_items(wording.items, rng)
    if min(len(sides.control), len(sides.histories), len(sides.members)) < FEWEST_USERS:
        return None
    size = min(len(sides.control), len(sides.histories), _OWNERS_PER_SIDE)
    item_count = 1 + max(int(side.item.max()) for side in (sides.members, sides.control, sides.histories))
    watched = sides.members.items(item_count)
    _, _, item_factors = randomized_svd(watched, _TASTE_DIMENSIONS, random_state=0)
    tastes = unit(item_factors.T)  # items that share viewers lie close together
    popularity = np.log1p(watched.sum(axis=0))
    compared = (sides.control.first(size), sides.histories.first(size))
    features = np.block([[_features(side, tastes, popularity), _coherence(side, wording, rule)] for side in compared])
    is_drawn = np.repeat([False, True], size)
    forest = RandomForestClassifier(_TREES, min_samples_leaf=3, oob_score=True, random_state=0).fit(features, is_drawn)
    return float(roc_auc_score(is_drawn, forest.oob_decision_function_[:, 1]))


def _coherence(side: Side, wording: Wording, rule: EvidenceRule) -> NDArray:
    """Returns each owner's taste, order and drift. The forest takes NaN for what an owner lacks."""
    return np.column_stack([*wording.closeness(side), staying(side), starting_or_stopping(side, rule)])


def _features(side: Side, tastes: NDArray, popularity: NDArray) -> NDArray:
    items = side.items(len(tastes))
    distinct = items.sum(axis=1)
    mean_taste = items @ tastes / distinct[:, None]
    mean_popularity = items @ popularity / distinct
    popularity_variance = items @ popularity**2 / distinct - mean_popularity**2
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
            popularity_variance,
        ]
    )
