import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from gist_data.evidence import EvidenceRule
from gist_data.synthesis.draw.counts import draw_counts, draw_leanings
from gist_data.synthesis.draw.items import draw_items
from gist_data.synthesis.draw.times import draw_lengths
from gist_data.synthesis.fit.cohorts import form_cohorts
from gist_data.synthesis.fit.profiles import Profiles
from gist_data.synthesis.fit.rhythm import fit_lengths
from gist_data.synthesis.fit.tastes import fit_tastes
from gist_data.synthesis.model import Pool

SEEDS = st.integers(0, 2**32)


def profiles_of(counts):
    """`counts` is users by categories by signals."""
    user, category = counts.sum(axis=2).nonzero()
    return Profiles(np.arange(len(counts)), np.arange(1, counts.shape[1] + 1), user, category, counts[user, category])


@given(SEEDS, st.integers(10, 30), st.integers(0, 400), st.sampled_from([1, 5, 120]), st.sampled_from([0, 0.05, 1]))
def test_no_cohort_is_under_the_minimum(seed, min_users, extra, width, density):
    rng = np.random.default_rng(seed)
    tastes = sparse.random_array((min_users + extra, width), density=density, format="csr", rng=rng)
    sizes = np.bincount(form_cohorts(tastes, min_users=min_users, rng=rng))
    assert sizes.min() >= min_users
    assert (sizes.sum(), len(sizes)) == (min_users + extra, 1 + extra // min_users)


def test_cohorts_hold_similar_users():
    rng = np.random.default_rng(0)
    taste = rng.permutation(np.arange(600) % 12)
    cohort = form_cohorts(sparse.csr_array(np.eye(12)[taste] + 0.1 * rng.random((600, 12))), min_users=10, rng=rng)
    assert pd.crosstab(cohort, taste).max(axis=1).mean() > 9


@given(SEEDS)
def test_what_two_members_alone_have_is_never_drawn(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(2, (40, 6, 4))
    counts[:, 5] = 0
    counts[:2, 5, 0] = 500
    tastes = fit_tastes(profiles_of(counts), np.arange(40) // 10, min_users=10)
    drawn = draw_counts(tastes, tastes.cohorts[0], 1_000, draw_leanings(tastes, rng), rng)
    assert (drawn.sum(), drawn[5].sum()) == (1_000, 0)


def test_a_bot_weighs_no_more_than_anyone_else():
    counts = np.random.default_rng(0).poisson(3, (30, 4, 4)) + 1
    with_bot = counts.copy()
    with_bot[0] *= 100_000
    assert np.allclose(profiles_of(with_bot).taste_matrix().toarray(), profiles_of(counts).taste_matrix().toarray())
    real = fit_lengths(profiles_of(with_bot).lengths, np.arange(30) // 10)
    lengths = draw_lengths(real, np.arange(500) % 3, np.zeros(500), shortest=10, rng=np.random.default_rng(0))
    assert lengths.max() < 2 * counts.sum(axis=(1, 2)).max()


@given(SEEDS, st.integers(1, 30))
def test_items_come_from_their_category_and_repeat_only_when_it_runs_out(seed, events):
    rng = np.random.default_rng(seed)
    pool = Pool(np.repeat([3, 8], 12), np.arange(24), rng.pareto(1, 24) + 0.1)
    categories = rng.choice([3, 8], events)
    items = draw_items(np.zeros(events, dtype=int), categories, pool, 0, rng)
    assert (pool.category_ids[items] == categories).all()
    assert len(set(items)) == sum(min((categories == own).sum(), 12) for own in (3, 8))


def test_the_oracles_rule():
    history = np.array([10, 70, 20, 0])
    verdicts = {
        (2, 2, 0, 0): True,
        (0, 4, 2, 0): True,
        (1, 1, 0, 0): False,  # no support
        (0, 3, 0, 0): False,  # faint
        (0, 4, 12, 0): False,  # disliked
        (0, 30, 8, 0): True,  # past the limit, but mostly liked
    }
    assert EvidenceRule().is_interest(np.array(list(verdicts)), history).tolist() == list(verdicts.values())
    assert EvidenceRule().is_interest(np.array([3, 0, 40, 0]), np.array([8, 0, 192, 0]))  # few clicks are normal here
