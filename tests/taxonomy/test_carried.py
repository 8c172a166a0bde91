"""Categories from one release to the next."""

import json
import shutil

import pandas as pd
import pytest

from benchmarks.messy_labels import f_of, items_of
from gist_data.errors import GistError
from gist_data.project.carrying import kept_version
from gist_data.project.folders import Project
from gist_data.release.read import Release
from gist_data.release.verify import stated_checksums
from tests.support.commands import gist
from tests.support.projects import NO_COLUMN, build, released_items, settings_of, write_config
from tests.support.subjects import labeller, titles

FIRST = titles(range(6), 60)


@pytest.fixture(scope="module")
def first():
    return labeller().from_texts(items_of(FIRST), None)[0]


def words_of(taxonomy):
    return " ".join(
        f"{category.name} {category.parent} {category.keywords}" for category in taxonomy.categories
    ).lower()


def test_the_same_items_keep_their_categories_and_labels(first):
    again, _ = labeller().from_texts(items_of(FIRST), first.taxonomy)
    assert again.taxonomy.categories == first.taxonomy.categories
    assert (again.category_ids.tolist(), again.is_sure.tolist()) == (
        first.category_ids.tolist(),
        first.is_sure.tolist(),
    )


def test_a_new_subject_gets_a_new_id_and_one_that_has_gone_is_nowhere(first):
    texts = titles([1, 2, 3, 4, 5, 6], 60, seed=1)
    second, _ = labeller().from_texts(items_of(texts), first.taxonomy)
    before, after = (pd.Series(labels.category_ids[30::60]).tolist() for labels in (first, second))
    assert after == [*before[1:], 7]
    assert (second.taxonomy.ids, f_of(second, texts)) == (set(after), 1)
    assert ("boo" in words_of(first.taxonomy), "boo" in words_of(second.taxonomy)) == (True, False)  # nor in a parent


@pytest.mark.parametrize("is_rare_now", [False, True])
def test_no_kept_name_holds_a_word_whose_items_are_gone_or_rare(first, is_rare_now):
    word = first.taxonomy.categories[0].name.split()[-1].lower()
    items = items_of(FIRST).assign(is_common=~FIRST["text"].str.contains(word))
    second, _ = labeller().from_texts(items if is_rare_now else items[items["is_common"]], first.taxonomy)
    assert (word in words_of(second.taxonomy), second.taxonomy.ids) == (False, first.taxonomy.ids)


def test_no_kept_name_holds_a_term_that_is_now_denied(first):
    word = first.taxonomy.categories[0].name.split()[-1].lower()
    second, _ = labeller(items={"deny": [word]}).from_texts(items_of(FIRST), first.taxonomy)
    assert (word in words_of(second.taxonomy), second.taxonomy.ids) == (False, first.taxonomy.ids)


@pytest.mark.parametrize(
    ("changes", "kept", "words"),
    [
        ({}, "1.0.0", ""),
        ({"cohorts": {"total_histories": 99}}, "1.0.0", ""),
        ({"taxonomy": {"keep": "none"}}, None, ""),
        ({"items": NO_COLUMN}, None, "items.category"),
        ({"privacy": {"epsilon": 4}}, None, "no guarantee"),
    ],
)
def test_the_last_release_is_kept_unless_the_config_asks_for_other_categories(
    built_config, platform, capsys, changes, kept, words
):
    project = Project.open(write_config(built_config, settings_of(platform), **changes))
    assert kept_version(project, "2.0.0") == kept
    messages = " ".join(capsys.readouterr().err.split())
    assert (words in messages, "not kept" in messages) == (True, bool(words))
    assert kept_version(project, "1.0.0") is None


def test_a_version_whose_record_is_lost_keeps_what_its_manifest_says(built_config):
    project = Project.open(built_config)
    manifest_path = project.release_folder("1.0.0") / "manifest.json"
    manifest = json.loads(manifest_path.read_text())
    manifest["settings"]["taxonomy"]["kept_from"] = "0.9.0"
    manifest_path.write_text(json.dumps(manifest))
    shutil.rmtree(project.record_folder("1.0.0"))
    with pytest.raises(GistError, match=r"kept the categories of 0\.9\.0, whose record is lost"):
        kept_version(project, "1.0.0")


@pytest.mark.slow
def test_a_second_release_keeps_ids_hides_what_has_gone_and_is_restored(built_config, platform, release):
    videos = platform.videos.assign(category=platform.videos["category"].replace("Tea", "Aaa tea"))
    videos.loc[videos["category"] == "Cats", "caption"] = None
    also_secret = videos.index[videos["category"] == "Chess"][:3]
    videos.loc[also_secret, "category"] = "Chess|Secrets"
    videos.to_parquet(built_config.parent / "items.parquet")
    changes = {"items": {"path": "items.parquet"}, "privacy": {"exclude_categories": ["Secrets"]}}
    second = build(write_config(built_config, settings_of(platform), **changes), "2.0.0")
    before, after = (
        Release.open(one).taxonomy().set_index("category_name")["category_id"] for one in (release, second)
    )
    assert after["Aaa tea"] == before.max() + 1
    assert after.drop("Aaa tea").equals(before[after.index.drop("Aaa tea")])
    assert {"Cats", "Tea"}.isdisjoint(after.index)
    assert not released_items(second)["object_text"].isin(videos.loc[also_secret, "caption"]).any()
    assert "carry over from version 1.0.0" in (second / "README.md").read_text()
    assert gist("diff", release, second, "--json").json["comparable"]

    checksums = stated_checksums(second)
    shutil.rmtree(second)
    assert stated_checksums(build(built_config, "2.0.0")) == checksums
