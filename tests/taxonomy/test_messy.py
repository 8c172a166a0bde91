"""Labels on catalogues with repeats, wrong labels and lists, and under a model with narrow cosines."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import messy_labels
from benchmarks.messy_labels import NUMBERED, REUPLOADED, f_of, items_of, repeated, swapped
from benchmarks.texts import mind
from gist_data.evidence import UNASSIGNED
from gist_data.taxonomy.model import Category, Taxonomy, centres_of
from gist_data.text.embeddings import unit
from gist_data.text.repeats import without_numbered_parts, without_repeats
from tests.support.subjects import RawWordEmbedder, WordEmbedder, labeller, titles


@pytest.mark.parametrize("forms", [("{}",), NUMBERED, REUPLOADED], ids=["once", "numbered", "reuploaded"])
def test_repeated_titles_count_once(forms):
    texts = repeated(titles(range(6), 25), forms)
    labels, _ = labeller().from_texts(items_of(texts), None)
    assert (len(labels.taxonomy.categories), f_of(labels, texts) > 0.95) == (6, True)


def test_repeats_are_told_from_titles_that_only_share_a_form():
    distinct = ["Cats (part 1)", "Dogs (part 1)", "1984", "2001", "小猫在睡觉", "学生打篮球"]
    repeats = ["CATS - part 12", "小猫在睡觉 (2)"]
    assert set(without_repeats(without_numbered_parts(distinct + repeats))) == set(distinct)


@given(st.lists(st.text("ab 1猫", max_size=8)), st.randoms())
def test_the_texts_that_count_do_not_depend_on_their_order(texts, random):
    counted = without_repeats(texts)
    assert counted == without_repeats(random.sample(texts, len(texts)) + texts)
    assert set(counted) <= set(texts)
    assert bool(counted) == bool(texts)


def test_a_model_whose_cosines_are_all_high_leaves_out_what_fits_no_category():
    narrow, known, other = WordEmbedder(shared=2), titles(range(2)), titles([5])
    centres = centres_of(known["text"].tolist(), pd.factorize(known["topic"])[0] + 1, narrow, floor=0.3)
    assert (Taxonomy([], centres).assign(narrow.blocks(known["text"].tolist())) != UNASSIGNED).all()
    assert (Taxonomy([], centres).assign(narrow.blocks(other["text"].tolist())) == UNASSIGNED).mean() > 0.9


def test_a_centre_that_an_older_release_stored_is_brought_to_the_same_scale():
    narrow, texts = WordEmbedder(shared=2), titles([0])["text"].tolist()
    raw = RawWordEmbedder(shared=2).embed(texts)
    today = unit(narrow.embed(texts).mean(axis=0))
    assert narrow.on_this_scale(unit(raw.mean(axis=0))) @ today > 0.99
    assert narrow.on_this_scale(today) is today


def test_the_items_nearest_a_centre_are_set_aside():
    texts = titles(range(6))
    labels, _ = labeller().from_texts(items_of(texts), None)
    vectors = WordEmbedder().embed(texts["text"].tolist()[:40])
    by_fit = labels.is_sure[:40][np.argsort(-vectors @ vectors.mean(axis=0))]
    assert (by_fit[:3].any(), by_fit[12:].mean() > 0.9) == (False, True)


def test_a_files_category_for_the_rest_is_never_sure():
    texts = titles(range(3))
    centres = centres_of(texts["text"].tolist(), np.repeat([1, 2, 3], 40), WordEmbedder(), floor=0.15)
    own = Taxonomy([Category(1, "Chess"), Category(2, "Other", "Tennis"), Category(3, "Other")], centres)
    labels, _ = labeller(taxonomy={"path": "own.csv"}).from_texts(items_of(texts), own)
    assert set(labels.category_ids[labels.is_sure]) == {1, 2}


@pytest.mark.parametrize("forms", [("{}",), NUMBERED[:5]], ids=["once", "in parts"])
def test_a_label_that_the_text_contradicts_is_unsure_but_stays_the_teams(forms):
    true = titles(range(6))
    filed = repeated(
        true.assign(true=true["topic"], topic=swapped(true["topic"], 0.1, np.random.default_rng(0))), forms
    )
    labels, _ = labeller().from_column(items_of(filed), None)
    names = {category.id: category.name for category in labels.taxonomy.categories}
    assert labels.is_sure.tolist() == (filed["topic"] == filed["true"]).tolist()
    assert list(map(names.get, labels.category_ids)) == filed["topic"].tolist()


def test_texts_that_do_not_show_their_label_contradict_none():
    texts = titles(range(6)).assign(topic=np.random.default_rng(0).choice(list("abcd"), 240, p=[0.7, 0.1, 0.1, 0.1]))
    assert labeller().from_column(items_of(texts), None)[0].is_sure.all()


def test_an_item_in_two_categories_goes_to_one_of_them_and_is_unsure():
    items = items_of(titles(range(3))).astype({"listed_categories": object})
    items.loc[0, "source_category"] = None
    items.at[0, "listed_categories"] = ["Topic 1", "topic 2"]
    labels, _ = labeller().from_column(items, None)
    assert (labels.category_ids[0] in (2, 3), labels.is_sure[0]) == (True, False)


@pytest.mark.slow
def test_swapped_labels_of_real_texts_are_dropped(shared):
    of_swapped, of_others = messy_labels.dropped_shares(mind())
    assert (of_swapped >= 2 / 3, of_others <= 0.1) == (True, True)
