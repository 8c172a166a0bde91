"""What a catalogue's texts and labels mean, and their limits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gist_data.config import LABELLING_EMBEDDING_MODEL, MULTILINGUAL_EMBEDDING_MODEL, Embedding, load_config
from gist_data.config.labels import default_embedding
from gist_data.errors import GistError
from gist_data.sources.items import read_items
from gist_data.sources.languages import embedding_for, is_foreign, language_warnings
from gist_data.sources.locate import locate
from gist_data.taxonomy.catch_alls import catch_alls
from tests.support.commands import refusal
from tests.support.readings import ITEMS, log_of, read

SWEDISH = ["Baka bröd hemma", "Byta däck på bilen", "Schack för nybörjare", "Träna din hund", "Odla egna tomater"]


@pytest.fixture
def catalogue(project):
    def read_columns(**columns):
        items = pd.DataFrame(columns).rename_axis("item")
        items = items if "caption" in columns else items.assign(caption=[f"Clip {n}" for n in items.index])
        labels = {name: name for name in columns if name != "caption"}
        config = load_config(project("", items.to_csv(), items=labels))
        found = read_items(config, locate(config.items.path, "items.path"))
        return found.items.to_pandas().astype({"item_id": int}).sort_values("item_id").fillna("")

    return read_columns


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["Chess", "Chess|Basics", "Golf|Basics"], ["Chess", "Chess", "Golf"]),
        (["Chess", "Golf", "Golf, Chess", "Chess; Golf"], ["Chess", "Golf", "", ""]),
        (["Chess|Basics", "Golf|Advanced", "Golf|Chess"], ["", "Golf", "Golf"]),
        (["Chess", "Basics|Chess", "Other|Chess", "CHESS|chess", "N/A|-"], ["Chess", "Chess", "Chess", "CHESS", ""]),
        (['["Food, Drink"]', '["Caf\\u00e9", "Basics"]', "[]"], ["Food, Drink", "Café", ""]),
        (["0_cat_kitten", "-1_the_and_of", "-1", "Topic -1", "Outliers"], ["0_cat_kitten", "", "", "", ""]),
        (['["Chess"]', "['Golf', 'Basics']", "{Tea,Basics}"], ["Chess", "Golf", "Tea"]),
        (["Chess", "Uncategorized", "Sin categoría", "未分类", "(Other)", "-"], ["Chess", "", "", "", "", ""]),
        (["Food, Drink & Tea", "AC/DC", "C++", "Sports", "Sports/Golf", "Unboxing", "No Class Hikes"], None),
    ],
)
def test_an_item_has_one_label_or_none(catalogue, values, labels):
    assert catalogue(category=values)["source_category"].tolist() == (labels or values)


@given(st.permutations([(1, "Chess"), (2, "Golf"), (3, "Basics"), (3, "Chess"), (4, "Chess"), (4, "Golf"), (2, None)]))
@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_an_item_with_a_row_for_each_label_has_a_category_only_beyond_doubt(project, rows):
    items = pd.DataFrame(rows, columns=["item", "category"]).assign(
        caption=lambda frame: "Clip " + frame["item"].map(str)
    )
    config = load_config(project("", items.to_csv(index=False), items={"category": "category"}))
    found = read_items(config, locate(config.items.path, "items.path")).items
    assert found["source_category"].to_pylist() == ["Chess", "Golf", "Chess", None]
    assert found["listed_categories"].to_pylist() == [None, None, ["Basics", "Chess"], ["Chess", "Golf"]]


def test_a_column_of_real_lists_keeps_its_commas(project, tmp_path):
    lists = [["Food, Drink"], ["Golf"], ["Food, Drink", "Golf"], ["Golf", "Basics"], []]
    pd.DataFrame({"item": range(5), "caption": list("abcde"), "category": lists}).to_parquet(tmp_path / "own.parquet")
    config = load_config(project("", items={"path": "own.parquet", "category": "category"}))
    found = read_items(config, locate(config.items.path, "items.path")).items
    assert found["source_category"].to_pylist() == ["Food, Drink", "Golf", None, "Golf", None]


def test_other_is_a_label_only_under_a_subject(catalogue):
    assert catalogue(category=["Other"] * 2, parent=["Tennis", "Misc"])["source_category"].tolist() == ["Other", ""]


def test_a_title_that_unrelated_items_share_is_no_text(catalogue):
    titles = ["Vidéo supprimée"] * 6 + ["Morning yoga"] * 6 + [f"Clip {n}" for n in range(30)]
    found = catalogue(caption=titles, category=["Chess", "Golf", "Tea"] * 2 + ["Yoga"] * 36)
    assert found["item_text"].tolist() == [""] * 6 + titles[6:]


def test_text_that_was_encoded_twice_is_mended(catalogue):
    titles = ["Crème brûlée", "Ångström’s São Paulo"]
    assert catalogue(caption=[titles[0].encode().decode("cp1252"), titles[1]])["item_text"].tolist() == titles


def test_a_label_whose_items_have_nothing_in_common_is_a_catch_all():
    class BySubject:
        def embed(self, texts):
            return np.eye(20)[list(map(int, texts))] + np.random.default_rng(0).normal(0, 0.1, (len(texts), 20))

    subjects = [str(n % 6) for n in range(120)]
    assert catch_alls(subjects, pd.Series(subjects).mask(np.arange(120) < 30, "Mixed"), BySubject()) == ["Mixed"]
    most = [str(n % 6) for n in range(400)]
    assert catch_alls(most, pd.Series(most).mask(np.arange(400) < 280, "Mixed"), BySubject()) == ["Mixed"]
    mostly_one = subjects + ["0"] * 480
    assert catch_alls(mostly_one, pd.Series(mostly_one), BySubject()) == []


def test_another_language_in_latin_letters_gets_the_multilingual_model(tmp_path):
    items = ITEMS.assign(title=[f"{SWEDISH[n % 5]} {n}" for n in range(12)])
    assert read(tmp_path, log_of(lambda n: {}), items).config.embedding.model == MULTILINGUAL_EMBEDDING_MODEL
    unnamed, named = default_embedding("embedding"), Embedding(model=LABELLING_EMBEDDING_MODEL)
    assert embedding_for(unnamed, is_foreign=True, kept_model=None).model == MULTILINGUAL_EMBEDDING_MODEL
    assert embedding_for(unnamed, is_foreign=False, kept_model=MULTILINGUAL_EMBEDDING_MODEL) != unnamed
    assert embedding_for(unnamed, is_foreign=True, kept_model=unnamed.model) == unnamed
    assert embedding_for(named, is_foreign=True, kept_model=None) == named
    assert "not English" in language_warnings(Embedding().model, SWEDISH)[0]
    assert not any(map(is_foreign, (["Cats", "Golf", "Café tour"], ["#cats #yoga"], ["Clip 1", "Clip 2"], ["7"], [])))


@pytest.mark.parametrize(
    ("columns", "limit"),
    [
        ({"category": ["x" * 1_001]}, "items.category has 1,001 characters"),
        ({"category": ["Chess"], "parent": ["x" * 1_001]}, "items.parent has 1,001 characters"),
        ({"category": [f"Subject {n}" for n in range(2_001)]}, "2,001 values"),
    ],
)
def test_labels_past_a_limit_are_refused_with_the_catalogue(catalogue, columns, limit):
    with pytest.raises(GistError, match=limit):
        catalogue(**columns)


@pytest.mark.parametrize("names", [["x" * 1_001], [f"Subject {n}" for n in range(2_001)]])
def test_a_taxonomy_past_a_limit_is_refused_before_the_log_is_read(project, tmp_path, names):
    pd.DataFrame({"category_name": names}).to_csv(tmp_path / "own.csv", index=False)
    assert "past the limit" in refusal("taxonomy", "-c", project(b"\0unreadable", taxonomy={"path": "own.csv"}))
