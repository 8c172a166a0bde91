"""Advice names the cause that applies to the build, and a value that the forecast says will help."""

import dataclasses

import numpy as np
import pytest

from gist_data.audit.advice import Change, Circumstances, advice_for
from gist_data.audit.item_forecast import ItemForecast

VIEWERS = np.ceil(20_000 / np.arange(20, 2_020))
LIGHTER = Change("Set cohorts.min_events = 5", members=3)
WEAKER = Change("Set privacy.epsilon = 8", rho=12)


def a_build(*, views_a_viewer=3.0, sigma=0.7, held=3, **changes):
    items = ItemForecast(
        views=views_a_viewer * VIEWERS[None],
        sigma=sigma,
        more_noise=1,
        min_viewers=5,
        viewers=VIEWERS,
        category=np.arange(2_000) % 40,
        held=np.full((50, 40), held),
        seed=0,
    )
    ample = Circumstances(
        members=20_000,
        categories=40,
        periods=1,
        rho=4,
        items=items,
        lengths=np.full(50, 100),
        window_days=30,
        can_choose_categories=True,
        changes=[],
    )
    return dataclasses.replace(ample, **changes)


@pytest.mark.parametrize(
    ("measure", "build", "words"),
    [
        ("category_cooccurrence", a_build(members=500, changes=[LIGHTER]), "cohorts.min_events = 5"),
        ("item_popularity", a_build(views_a_viewer=0.2, sigma=4, changes=[WEAKER]), "epsilon = 8"),
        ("item_popularity", a_build(views_a_viewer=0.2, changes=[Change("Do nothing")]), "at least 2 times the users"),
        ("item_popularity", a_build(views_a_viewer=0.05, changes=[Change("Go public", min_viewers=0)]), "No setting"),
        ("history_length", a_build(lengths=np.repeat([100, 5_000], 25)), "window.days = 15"),
        ("validity", a_build(views_a_viewer=0.3, sigma=6, held=5, changes=[WEAKER]), "run out of items. Set privacy"),
        ("category_cooccurrence", a_build(members=500), "taxonomy.categories = 20"),
        ("category_cooccurrence", a_build(members=500, changes=[WEAKER]), "epsilon = 8"),
        ("category_cooccurrence", a_build(members=500, can_choose_categories=False), "takes a larger log"),
        ("category_cooccurrence", a_build(changes=[LIGHTER, WEAKER]), "the noise is not the cause"),
    ],
)
def test_the_advice_follows_from_the_build(measure, build, words):
    assert words in advice_for(measure, build, limit=0.05)
