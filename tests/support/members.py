"""Simulated members and their fit, with no log or warehouse."""

import numpy as np
from scipy import sparse

from gist_data.config import Config
from gist_data.synthesis.draw.histories import Fit
from gist_data.synthesis.draw.pools import Pool
from gist_data.synthesis.measure.members import Members, member_window
from gist_data.synthesis.measure.noise import SeededNoise
from gist_data.synthesis.measure.sequences import SCALES
from gist_data.synthesis.measure.tastes import measure_tastes
from gist_data.synthesis.neighbours import find_neighbours

CONFIG = Config(name="test", events={"path": "log", "user": "u", "item": "i"}, signals={"implicit_positive": "true"})
NO_NEIGHBOURS = find_neighbours(
    np.array([-1]), np.ones(1), np.ones(1), np.ones((1, 8)), sparse.eye_array(1, format="csr")
)


def members_with(likes, events_a_like=8):
    """`likes` is users by categories. Each user also strays once into a category, and repeats nothing."""
    counts = events_a_like * likes.astype(int)
    counts[np.arange(len(likes)), np.random.default_rng(0).integers(likes.shape[1], size=len(likes))] += 1
    user, category = counts.nonzero()
    by_signal = np.outer(counts[user, category], [0, 1, 0, 0])
    widths = {"days": 30, "hours": 24, "gaps": 12, "sessions": 1, "items": 1}
    times = {kind: sparse.csr_array(np.outer(counts.sum(axis=1), np.eye(width)[0])) for kind, width in widths.items()}
    window = member_window(user, category, by_signal, times, categories=likes.shape[1], rule=CONFIG.oracle)
    no_figures = dict.fromkeys(SCALES, np.full(len(likes), np.nan))
    return Members(np.arange(len(likes)), np.full(len(likes), ""), 1 + np.arange(likes.shape[1]), [window], no_figures)


def fitted(members, rng, *, rho=3, items_a_category=40):
    category_ids = np.repeat(members.category_ids, items_a_category)
    pools = [Pool(category_ids, np.arange(len(category_ids)), np.ones(len(category_ids)))]
    tastes, true_members = measure_tastes(members, pools, CONFIG, SeededNoise(rho, rng))
    return Fit(tastes, pools, NO_NEIGHBOURS, CONFIG.oracle, has_times=False), true_members


def random_likes(users, categories, each, rng):
    return rng.random((users, categories)).argsort(axis=1) < each
