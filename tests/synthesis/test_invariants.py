import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from gist_data.evidence import EvidenceRule
from gist_data.synthesis.draw.histories import draw_events, draw_plan, tuned_sampler
from gist_data.synthesis.draw.style import Style
from gist_data.synthesis.viewers import MOST_FROM_ONE_USER
from gist_data.synthesis.weights import item_weights
from tests.support.members import CONFIG, fitted, members_with, random_likes

SEEDS = st.integers(0, 2**32)


def drawn_from(fit, histories, rng):
    [events] = draw_events(
        tuned_sampler(fit, rng, trial_histories=histories), Style(), draw_plan(fit.tastes, histories, rng), rng
    )
    return events


def likes_in(events, categories):
    return (
        sparse.coo_array(
            (np.ones(len(events.history)), (events.history, events.category)), (events.history[-1] + 1, categories)
        ).toarray()
        >= 3
    )


@given(SEEDS, st.integers(80, 1_500), st.sampled_from([1, 5, 40]), st.sampled_from([0.3, 3, 100]))
def test_no_cohort_has_too_few_real_members(seed, users, categories, rho):
    rng = np.random.default_rng(seed)
    _, true_members = fitted(members_with(random_likes(users, categories, 2, rng)), rng, rho=rho)
    assert true_members.min() >= CONFIG.cohorts.min_users
    assert true_members.sum() <= users


def test_cohorts_grow_more_numerous_as_the_noise_falls():
    rng = np.random.default_rng(0)
    members = members_with(random_likes(3_000, 12, 2, rng))
    few, many = (len(fitted(members, rng, rho=rho)[1]) for rho in (0.2, 5))
    assert few <= 20 < 40 <= many


def test_categories_that_are_liked_together_stay_together_though_there_is_one_cohort():
    rng = np.random.default_rng(0)
    likes = np.repeat(random_likes(90, 4, 1, rng), 2, axis=1)
    fit, true_members = fitted(members_with(likes), rng)
    drawn = likes_in(drawn_from(fit, 1_000, rng), 8)
    assert len(true_members) == 1
    assert (drawn[:, ::2] & drawn[:, 1::2]).any(axis=1).mean() > 0.45  # by chance, one in seven


@pytest.mark.slow
def test_a_catalogue_of_a_thousand_categories_keeps_its_rare_interests_rare():
    rng = np.random.default_rng(0)
    fit, _ = fitted(members_with(random_likes(3_000, 1_000, 7, rng)), rng, items_a_category=20)
    drawn = likes_in(drawn_from(fit, 1_500, rng), 1_000)
    assert drawn.sum(axis=1).mean() == pytest.approx(7, rel=0.1)
    assert drawn.mean(axis=0).max() < 0.03  # each is liked by 0.7% of the users
    assert drawn.any(axis=0).mean() > 0.9


def test_noise_invents_no_signal_and_no_repeat_though_the_pools_are_small():
    rng = np.random.default_rng(0)
    fit, _ = fitted(members_with(random_likes(600, 10, 4, rng), 12), rng, rho=0.3, items_a_category=8)
    events = drawn_from(fit, 300, rng)
    assert set(events.signal.tolist()) == {1}
    assert len(set(zip(events.history.tolist(), events.item_key.tolist(), strict=True))) > 0.99 * len(events.history)


def test_a_bot_makes_no_history_long():
    rng = np.random.default_rng(0)
    members = members_with(random_likes(500, 6, 2, rng))
    members.windows[0].traits["events"][0] = 5_000_000
    assert np.bincount(drawn_from(fitted(members, rng)[0], 1_000, rng).history).max() < 60


@pytest.mark.parametrize(("periods", "items", "sigma"), [(1, 50, 0.7), (1, 10_000, 2.2), (2, 3_000, 9)])
def test_hardly_any_build_releases_an_unwatched_item_whatever_the_catalogues_size(periods, items, sigma):
    rng = np.random.default_rng(0)

    def releases_any():
        return item_weights(rng.normal(0, sigma, (periods, items)), sigma, min_viewers=5, rng=rng).any()

    assert sum(releases_any() for _ in range(600)) <= 6


@pytest.mark.parametrize("min_viewers", [3, 5, 100])
def test_an_item_with_too_few_viewers_hardly_ever_passes_and_a_popular_one_does(min_viewers):
    rng = np.random.default_rng(0)
    clipped_views = np.repeat([(min_viewers - 1) * MOST_FROM_ONE_USER, 60], 10_000)[None] + rng.normal(
        0, 0.7, (1, 20_000)
    )
    rare, popular = np.split(item_weights(clipped_views, 0.7, min_viewers=min_viewers, rng=rng)[0] > 0, 2)
    assert (rare.mean() < 0.003, popular.all()) == (True, True)


def test_a_public_catalogue_keeps_its_long_tail_without_making_it_popular():
    rng = np.random.default_rng(0)
    clipped_views = np.repeat([0.2, 50], [9_900, 100])[None]
    weights = item_weights(clipped_views + rng.normal(0, 0.7, clipped_views.shape), 0.7, min_viewers=0, rng=rng)
    assert weights.all()
    assert weights[clipped_views < 1].sum() / weights.sum() == pytest.approx(
        clipped_views[clipped_views < 1].sum() / clipped_views.sum(), abs=0.1
    )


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
