"""Reviewing labels, and reading the corrections back."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gist_data.errors import GistError
from gist_data.release.describe import report_of
from gist_data.release.read import Release
from gist_data.storage.files import read_json
from gist_data.taxonomy.model import Category, Labels, Taxonomy
from gist_data.taxonomy.overrides import corrected, corrections_of, read_overrides
from tests.support.commands import gist, refusal
from tests.support.projects import released_items, settings_of, warehouse_of, write_config

SAMPLE = Path(__file__).parents[1] / "fixtures/v3/review.csv"
CATALOGUE = pd.DataFrame(
    {
        "item_key": range(6),
        "item_id": ["007", "7", "1234567890123456789", "=cmd", "3-4", "0042"],
        "item_text": ["A spy", "Seven putts", "Long, long drives", "=1+1", "Defence", None],
    }
)


@pytest.fixture
def labels_after(tmp_path):
    """All items start as sure Chess. Gives those that the file changes."""

    def read(text):
        (path := tmp_path / "labels.csv").write_bytes(text.encode())
        taxonomy = Taxonomy([Category(1, "Chess"), Category(2, "Golf", "Sports")], [])
        corrections = corrections_of(read_overrides(str(path)), CATALOGUE)
        labels = Labels(taxonomy, np.ones(6, dtype=np.int64), np.ones(6, dtype=bool))
        labels = corrected(labels, CATALOGUE["item_key"], corrections, absent=["Tea"])
        states = np.where(labels.is_sure, np.where(labels.category_ids == 2, "Golf", ""), "unsure")
        return {item_id: state for item_id, state in zip(CATALOGUE["item_id"], states.tolist(), strict=True) if state}

    return read


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("item_id,category\n007,Golf\n7,\n", {"007": "Golf", "7": "unsure"}),
        ("\ufeffMy notes\r\n\r\nItem ID;Category\r\n007; GOLF \r\n;\r\n", {"007": "Golf"}),
        ("sku,label\n7,Sports > Golf\n007,2\n3-4,Tea\ngone,Golf\n", {"7": "Golf", "007": "Golf", "3-4": "unsure"}),
        ("item_id,category\n42.0,Golf\n'=cmd,Golf\n", {"0042": "Golf", "=cmd": "Golf"}),
        ("item_id,category,text\n7,Golf,A spy\n7,,Seven putts\n", {"007": "Golf", "7": "unsure"}),
        ('item_id,category,text\n1.23457E+18,Golf,"Long, long drives"\n', {"1234567890123456789": "Golf"}),
        ("item_id,category,text\n04-Mar,Golf,Defence\n7,Golf,An older title\n", {"3-4": "Golf", "7": "Golf"}),
        ("item_id,category\n", {}),
    ],
)
def test_corrections_are_read_as_spreadsheets_save_them(labels_after, text, changed):
    assert labels_after(text) == changed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("item_id,category\n7,Gollf\n", "'Gollf', which is no category.*Golf"),
        ("item_id,category\n7,Golf\n7,Chess\n", "both 'Golf' and 'Chess'"),
        ("item_id,category\n1.23457E+18,Golf\n", "a spreadsheet has changed an id"),
        ("item_id,category\nelsewhere,Golf\n", "No id .* is in the catalogue"),
        ("item_id,note\n7,Golf\n", "the column 'category'"),
        ("item_id,category,format_version\n7,Golf,2\n", "newer gist-data"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused(labels_after, text, words):
    with pytest.raises(GistError, match=words):
        labels_after(text)


def test_the_stored_review_opens():
    *others, last = read_overrides(str(SAMPLE))
    assert (last.item_id, last.category, last.text) == ("v46a473", "cats", "=Cats, kittens and a purring cat")
    assert {row.made_from for row in others} == {"a build with no guarantee"}


@pytest.mark.slow
def test_a_misfiled_item_is_reviewed_and_corrected(built_config, platform, plain_videos):
    videos, review = plain_videos.copy(), built_config.parent / "labels.csv"
    misfiled = videos.index[videos["category"] == "Cats"][0]
    videos.loc[misfiled, ["category", "area", "caption"]] = "Tea", "Food and drink", "=Cats, kittens and a purring cat"
    videos.to_parquet(built_config.parent / "items.parquet")
    settings = settings_of(platform)
    settings["items"]["path"] = "items.parquet"

    def reviewed(**changes):
        gist("taxonomy", "-c", write_config(built_config, settings, **changes), "--review", review, "--force")
        with warehouse_of(built_config) as warehouse:
            sure = "select item_id, category_name from items join item_categories using (item_key) "
            sure += "join categories using (category_id) where is_sure"
            return list(csv.DictReader(review.read_text().splitlines())), dict(warehouse.sql(sure).fetchall())

    rows, sure = reviewed()
    item_id = videos.loc[misfiled, "video_id"]
    assert list(rows[0].values())[:5] == [item_id, "", "'=Cats, kittens and a purring cat", "Tea", "Cats"]
    assert item_id not in sure
    review.write_text(review.read_text().replace(f"{item_id},,", f"{item_id},cats,"))
    later_rows, later_sure = reviewed(taxonomy={"overrides": "labels.csv"})
    assert later_sure == sure | {item_id: "Cats"}
    assert [row["category"] for row in later_rows if row["item_id"] == item_id] == ["cats"]

    guarantee = {"privacy": {"epsilon": 8}, "window": {"start": "2026-03-01"}}
    write_config(built_config, settings, taxonomy={"overrides": "labels.csv"}, **guarantee)
    assert "written by a build with no guarantee" in refusal("taxonomy", "-c", built_config)


def test_the_report_shows_doubtful_items_beside_typical_ones(release):
    opened = Release.open(release)
    items = released_items(release)
    in_test = pd.read_parquet(release / "data/test.parquet")["object_id"]
    items = items[items["object_id"].isin(in_test)].groupby("category_id").filter(lambda rows: len(rows) > 1)
    doubtful = items[items["object_text"].str.fullmatch(r"[\w ,.]{1,100}")].iloc[0]
    support = dict.fromkeys(items["object_id"], 5.0) | {doubtful["object_id"]: -1.0}
    page = report_of(opened, read_json(release / "audit.json"), support=support)
    [listed] = [part.partition("</ul>")[0] for part in page.split('soft doubtful"')[1:]]
    assert (doubtful["object_text"] in listed, listed.count("<li>")) == (True, 1)
    assert 'soft doubtful"' in (release / "report.html").read_text()
