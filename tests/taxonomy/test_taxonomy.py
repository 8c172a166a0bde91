"""Taxonomies from embeddings, and as files."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import labels as benchmark
from benchmarks import taxonomy, texts
from benchmarks.scoring import readers_of
from gist_data import evaluate
from gist_data.config import Embedding
from gist_data.errors import GistError
from gist_data.release.read import Release
from gist_data.taxonomy.clusters import Fragments, find_fragments, find_subjects
from gist_data.taxonomy.exchange import read_taxonomy
from gist_data.taxonomy.names import name_groups
from gist_data.text.embeddings import Embedder, unit
from tests.support.commands import gist, refusal
from tests.support.projects import NO_COLUMN, build, released_items

OWN = "category_id,category_name\n4,/Sports/Basketball\n9,/Food & Drink/Cooking\n12,/Pets/Cats\n"


def categories(config):
    return {row["category_name"]: row for row in gist("taxonomy", "-c", config, "--json").json["categories"]}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["reddit", "mind"])
def test_labels_from_embeddings_agree_with_peoples(shared, tmp_path, name):
    labelled = getattr(texts, name)()
    release = benchmark.built_from_public_texts(tmp_path / name, labelled)
    found = benchmark.agreement(release, labelled)
    assert found.f >= {"reddit": 0.8, "mind": 0.77}[name]
    assert found.released >= 0.3
    assert found.present >= 0.85 * found.topics
    assert 1 < Release.open(release).taxonomy()["parent_name"].nunique() < found.categories
    assert evaluate(release, readers_of(labelled).right, results=tmp_path / "results")["score"] >= 0.8
    for page in (release / "README.md", release / "report.html", tmp_path / "results/leaderboard.html"):
        assert "favours systems built on embeddings" in page.read_text()


@pytest.mark.slow
def test_thirty_categories_on_minds_articles(shared):
    assert (
        taxonomy.agreement(taxonomy.labelled_items(taxonomy.MIND), Embedding(precision="int8"), show_names=False)
        >= 0.52
    )


@pytest.mark.slow
def test_movietweetings_with_nothing_edited_tells_users_apart(shared, tmp_path):
    for_speed = '[embedding]\nprecision = "int8"\n[cohorts]\ntotal_histories = 500\n'
    in_use, commonest = benchmark.unedited_movietweetings(tmp_path / "films", for_speed)
    assert (in_use >= 8, commonest <= 0.6) == (True, True)


@pytest.mark.parametrize("seed", range(3))
def test_the_fragments_of_large_and_small_subjects_merge(seed):
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(8), [300, 150, 100, 100, 60, 60, 40, 30])
    vectors = unit(np.eye(8, 200)[subject] + rng.normal(0, 0.09, (len(subject), 200)))
    found = find_subjects(find_fragments(vectors, categories=None), categories=None)
    assert sorted(np.bincount(subject[items]).argmax() for items in found) == list(range(8))


def test_a_cluster_whose_neighbours_lie_everywhere_is_no_subject():
    links = np.diag([90.0, 90, 90, 10])
    links[3, :3] = links[:3, 3] = 10
    found = find_subjects(Fragments(np.arange(4), links, np.eye(4), np.eye(4)), categories=None)
    assert [items.tolist() for items in found] == [[0], [1], [2]]


@given(st.integers(0, 2**32), st.integers(1, 60), st.sampled_from([None, 2, 7, 100]), st.sampled_from([1, 3, 60]))
def test_any_vectors_give_disjoint_subjects_and_no_more_than_asked_for(seed, count, categories, distinct):
    rng = np.random.default_rng(seed)
    vectors = unit(rng.normal(size=(distinct, 8)))[rng.integers(distinct, size=count)]
    found = find_subjects(find_fragments(vectors, categories=categories), categories=categories)
    assert 1 <= len(found) <= (categories or count)
    assert all(map(len, found))
    assert len(np.unique(np.concatenate(found))) == sum(map(len, found))


@pytest.mark.slow
def test_a_benchmark_that_cannot_tell_users_apart_says_what_to_change(configure):
    command = ("build", "-c", configure(items=NO_COLUMN, taxonomy={"categories": 3}), "--version", "1.0.0")
    for _ in range(2):  # also when nothing is computed again
        assert "only 3 of its categories are anyone's interest. Set taxonomy.categories = 24" in gist(*command).err


def test_names_in_chinese():
    groups = [
        ["可爱的小猫在睡觉 #快手热门", "小猫在吃东西 #快手热门", "感谢官方 小猫玩毛线"],
        ["篮球比赛很激烈", "学生在打篮球", "篮球训练 #快手热门", "他的篮球很新"],
    ]
    embedder = Embedder(Embedding())
    centres = embedder.embed([group[0] for group in groups])
    names = [category.name for category in name_groups(groups, centres, embedder, stop_words=["快手", "热门"])]
    assert ("小猫" in names[0], "篮球" in names[1], "快手" in "".join(names)) == (True, True, False)


@pytest.mark.slow
def test_a_teams_own_taxonomy_keeps_its_ids_and_forces_no_item(configure, tmp_path, topic_of_text):
    (tmp_path / "own.csv").write_text(OWN)
    items = released_items(build(configure(items=NO_COLUMN, taxonomy={"path": "own.csv"})))
    by_topic = items.groupby(items["object_text"].map(topic_of_text))["category_id"].agg(lambda ids: ids.mode()[0])
    assert (by_topic["Basketball"], by_topic["Cats"]) == (4, 12)
    assert len(items) < len(topic_of_text) / 3


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + OWN.replace("\n", "\r\n"),
        "Our topics\n\n" + OWN.replace(",", ";") + ";\n",
        OWN.replace("category_id,category_name", "ID, Topic"),
    ],
)
def test_an_untidy_taxonomy_file(tmp_path, text):
    (path := tmp_path / "own.csv").write_bytes(text.encode())
    found = [(category.id, category.parent, category.name) for category in read_taxonomy(str(path)).categories]
    assert found == [(4, "Sports", "Basketball"), (9, "Food & Drink", "Cooking"), (12, "Pets", "Cats")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (OWN + "4,Golf\n", "the id 4 to different"),
        ("name\n" + "".join(f"Topic {n}\n" for n in range(2_001)), "limit of 2,000"),
    ],
    ids=["repeated id", "too many"],
)
def test_a_bad_taxonomy_file(tmp_path, text, words):
    (path := tmp_path / "own.csv").write_text(text)
    with pytest.raises(GistError, match=words):
        read_taxonomy(str(path))


def test_googles_topics(shared):
    assert len(read_taxonomy(str(shared / "data/google-topics/topics.csv")).categories) == 469


def test_an_exported_taxonomy_is_renamed_merged_and_fed_back(configure, tmp_path):
    command = ("taxonomy", "-c", configure(items=NO_COLUMN), "--out", tmp_path / "own.csv")
    before = gist(*command, "--json").json["categories"]
    edited = pd.read_csv(tmp_path / "own.csv")
    edited.loc[:1, "category_name"] = "Anything at all"
    edited.to_csv(tmp_path / "own.csv", index=False, sep=";")
    assert "--force" in gist(*command, status=2).err
    after = categories(configure(items=NO_COLUMN, taxonomy={"path": "own.csv"}))
    assert after["Anything at all"]["items"] == before[1]["items"] + before[2]["items"]
    assert after[before[3]["category_name"]]["items"] == before[3]["items"]


@pytest.mark.slow
def test_a_renamed_category_keeps_two_months_comparable_and_a_merged_one_does_not(configure, tmp_path):
    first = build(config := configure(items=NO_COLUMN), "1.0.0", "--window-start", "2026-03-01")
    gist("taxonomy", "-c", config, "--out", taxonomy_file := tmp_path / "own.csv")
    edited = pd.read_csv(tmp_path / ".gist/records/clips/1.0.0/taxonomy.csv")
    old_name = edited.loc[0, "category_name"]

    def diff(version, rows, **settings):
        edited.loc[rows, "category_name"] = "A better name"
        edited.to_csv(taxonomy_file, index=False)
        config = configure(items=NO_COLUMN, taxonomy={"path": "own.csv", **settings})
        return gist("diff", first, build(config, version, "--window-start", "2026-03-31"), "--json").json

    for result in (diff("1.1.0", [0]), diff("1.2.0", [0], keep="1.0.0")):
        assert (result["comparable"], result["taxonomy"]["renamed"]) == (True, [[old_name, "A better name"]])
    assert not diff("1.3.0", [0, 1], keep="1.0.0")["comparable"]
    taxonomy_file.write_text("category_name\nGolf\nOpera\nTaxes\n")
    assert "looks like another taxonomy" in refusal("build", "-c", config, "--version", "2.0.0")


@pytest.mark.slow
def test_an_llm_names_categories_and_writes_hashtags(configure, serve, topic_of_text, plain_videos, tmp_path):
    def script(request):
        topic = topic_of_text.get(json.loads(re.search(r'"[^"\n]+"', request.prompt)[0]), "")
        return (
            {"hashtags": [topic, "ann@example.com"]} if "hashtags" in request.prompt else {"name": f"All about {topic}"}
        )

    llm = {"model": "m", "base_url": serve(script).url}
    plain_videos.to_parquet(tmp_path / "items.parquet")
    settings = NO_COLUMN | {"path": "items.parquet", "style": "hashtags", "llm": llm}
    items = released_items(build(configure(taxonomy={"llm": llm}, items=settings)))
    assert items.loc[items["object_text"] == "#Chess", "category_name"].mode()[0] == "All about Chess"
