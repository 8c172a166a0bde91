"""Histories get the taste, order and drift that members have, and none that they lack."""

import dataclasses

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from gist_data.synthesis.draw.histories import draw_events, draw_plan, tuned_sampler, tuned_style
from gist_data.synthesis.draw.items import ItemSampler
from gist_data.synthesis.draw.pools import Pool
from gist_data.synthesis.draw.style import Style
from gist_data.synthesis.measure.sequences import member_figures
from gist_data.synthesis.neighbours import find_neighbours
from gist_data.synthesis.sequences import Sequences
from tests.support.members import CONFIG, fitted, members_with, random_likes

USERS, CATEGORIES, BRANDS, ITEMS_A_BRAND, EVENTS_A_LIKE = 1_500, 8, 10, 10, 12
ITEMS = np.arange(CATEGORIES * BRANDS * ITEMS_A_BRAND)
CATEGORY, BRAND = ITEMS // (BRANDS * ITEMS_A_BRAND), ITEMS // ITEMS_A_BRAND


def neighbours_of(weights, rng):
    vectors = rng.normal(size=(BRAND.max() + 1, 96))[BRAND] + 0.5 * rng.normal(size=(len(ITEMS), 96))
    return find_neighbours(
        ITEMS, 1 + CATEGORY, weights, vectors, sparse.eye_array(BRAND.max() + 1, format="csr")[BRAND]
    )


def habits_of(owner, item):
    """By the planted brands, which no figure of the fit knows: same brand, same category as before, and drift."""
    same_brand, stays, drifts = [], [], []
    for items in np.split(item, np.flatnonzero(np.diff(owner)) + 1):
        stays.append(np.mean(np.diff(CATEGORY[items]) == 0))
        for category in np.flatnonzero(np.bincount(CATEGORY[items]) >= 8):
            places = np.flatnonzero(CATEGORY[items] == category)
            brands = np.bincount(BRAND[items[places]])
            same_brand.append(brands @ (brands - 1) / len(places) / (len(places) - 1))
            drifts.append(places[0] > 0.4 * len(items) or places[-1] < 0.6 * len(items))
    return np.mean(same_brand), np.mean(stays), np.mean(drifts)


def real_and_drawn(*, loyalty=0, pairs_share=0, late_share=0, rho=3):
    """Users have a favourite brand in each category, watch some items in pairs, and take some interests up late."""
    rng = np.random.default_rng(0)
    likes = random_likes(USERS, CATEGORIES, 3, rng)
    user, category = likes.nonzero()
    favourite = rng.integers(BRANDS, size=(len(user), 1)) == np.arange(BRANDS).repeat(ITEMS_A_BRAND)
    chosen = (rng.exponential(size=favourite.shape) / (1 + loyalty * favourite)).argsort(axis=1)[:, :EVENTS_A_LIKE]
    item = (category[:, None] * BRANDS * ITEMS_A_BRAND + rng.permuted(chosen, axis=1)).ravel()
    moment = rng.random(chosen.shape)
    moment[:, 1::2] = np.where(rng.random(moment[:, ::2].shape) < pairs_share, moment[:, ::2], moment[:, 1::2])
    moment = np.where(rng.random((len(user), 1)) < late_share, 0.6 + 0.4 * moment, moment).ravel()
    user = user.repeat(EVENTS_A_LIKE)
    item, zeros = item[np.lexsort((moment, user))], np.zeros(len(user), dtype=int)
    events = {"user_key": user, "period": zeros, "item_key": item, "category_id": CATEGORY[item]}

    neighbours = neighbours_of(np.ones(len(ITEMS)), rng)
    figures = member_figures(pa.table(events | {"signal": zeros + 1, "second": zeros}), neighbours, CONFIG.oracle)
    by_name = {name: figures[name].to_numpy() for name in figures.column_names}
    members = dataclasses.replace(members_with(likes, EVENTS_A_LIKE), sequence_figures=by_name)
    fit, _ = fitted(members, rng, rho=rho, items_a_category=BRANDS * ITEMS_A_BRAND)
    sampler = tuned_sampler(dataclasses.replace(fit, neighbours=neighbours), rng, trial_histories=1_000)
    style = tuned_style(sampler, rng, trial_histories=1_500)
    [drawn] = draw_events(sampler, style, draw_plan(fit.tastes, 1_000, rng), rng)
    return habits_of(user, item), habits_of(drawn.history, drawn.item_key), style


def test_histories_keep_to_brands_come_in_runs_and_drift_as_users_do():
    (brand, stay, drift), (drawn_brand, drawn_stay, drawn_drift), _ = real_and_drawn(
        loyalty=12, pairs_share=0.4, late_share=0.3
    )
    assert brand > 0.2 and stay > 0.45 and drift > 0.1  # by chance: 0.09, 0.31 and 0.01
    assert drawn_brand == pytest.approx(brand, rel=0.15)
    assert drawn_stay == pytest.approx(stay, abs=0.03)
    assert drawn_drift == pytest.approx(drift, abs=0.05)


@pytest.mark.parametrize("rho", [0.05, 3])
def test_a_log_with_no_taste_order_or_drift_gets_none(rho):
    assert real_and_drawn(rho=rho)[2] == Style()


def test_a_members_figures_do_not_depend_on_other_members():
    rng = np.random.default_rng(0)
    item, user = rng.integers(len(ITEMS), size=600), np.arange(600) // 60
    columns = {
        "user_key": user,
        "period": np.arange(600) // 30 % 2,
        "item_key": item,
        "category_id": CATEGORY[item] % 3,
    }
    events = pa.table(columns | {"signal": rng.integers(3, size=600), "second": np.arange(600) % 60 // 2 * 3_000})
    neighbours = neighbours_of(1 + rng.random(len(ITEMS)), rng)
    together = member_figures(events, neighbours, CONFIG.oracle).to_pandas()
    alone = member_figures(events.filter(user == 4), neighbours, CONFIG.oracle).to_pandas()
    np.testing.assert_allclose(alone, together[4:5], atol=1e-6)


def drawn_items(categories, style, rng, *, owners, weights, repeat_share=0):
    owner, zeros = np.repeat(np.arange(owners), len(categories) // owners), np.zeros(len(categories), dtype=int)
    pool = Pool(1 + CATEGORY, ITEMS, weights)
    sampler = ItemSampler([pool], 1 + np.arange(CATEGORIES), neighbours_of(weights, rng), np.array([repeat_share]))
    return sampler.draw(Sequences(owners, owner, zeros, categories, zeros + 1, zeros), style, rng)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(1, 260), st.floats(0, 2), st.floats(0, 0.9))
def test_items_come_from_their_category_and_repeat_only_when_it_runs_out(seed, events, rate, recency):
    rng = np.random.default_rng(seed)
    categories, style = rng.choice([2, 7], events), Style(taste=rate, taste_across_categories=rate, recency=recency)
    items = drawn_items(categories, style, rng, owners=1, weights=rng.pareto(1, len(ITEMS)) + 0.1)
    assert (CATEGORY[items] == categories).all()
    assert len(set(items)) == np.minimum(np.bincount(categories), BRANDS * ITEMS_A_BRAND).sum()


def test_following_on_keeps_each_items_popularity_and_the_share_of_repeats():
    rng = np.random.default_rng(0)
    weights, categories = rng.lognormal(0, 0.7, len(ITEMS)), rng.integers(CATEGORIES, size=80_000)
    style = Style(taste=0.8, taste_across_categories=0.5)
    items = drawn_items(categories, style, rng, owners=4_000, weights=weights, repeat_share=0.2)
    assert np.corrcoef(np.bincount(items), weights / np.bincount(CATEGORY, weights)[CATEGORY])[0, 1] > 0.93
    assert np.mean([len(set(row)) for row in items.reshape(4_000, -1)]) == pytest.approx(16, abs=0.2)


def test_the_neighbours_of_a_large_catalogue_are_still_near():
    rng = np.random.default_rng(0)
    brand = np.arange(6_000) // 20
    vectors = rng.normal(size=(300, 96))[brand] + 0.3 * rng.normal(size=(6_000, 96))
    words = sparse.eye_array(300, format="csr")[brand]
    found = find_neighbours(np.arange(6_000), np.ones(6_000), np.ones(6_000), vectors, words)
    assert (brand[found.within.rows[:-1, :3]] == brand[:, None]).mean() > 0.95
