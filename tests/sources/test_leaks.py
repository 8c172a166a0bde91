"""What must never be read as an item: users' own words and private items. And who has opted out."""

import tomllib

import duckdb
import pandas as pd
import pytest

from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.raw_files import RawInputs
from gist_data.project.request import Request
from gist_data.sources.items import read_items
from tests.support.commands import gist, refusal
from tests.support.logs import LOG

SECRET = "a secret"


def views(users, item, caption, label=""):
    return "".join(f"{user},{item},2026-03-01,5,{caption.format(user)},{label.format(user)}\n" for user in users)


HEADER = "user,item,when,rating,caption,label\n"
MANY = [f"u{number}" for number in range(40)]
REVIEWS = HEADER + views(MANY, 1, "My review by {}") + views(MANY[:3], 2, "Great")


def items_of(config):
    opened = Project.open(config)
    inputs = RawInputs(opened, str(config.parent))
    items = read_items(opened.config, inputs.item_files(), viewers=inputs.viewers(SECRET)).items.to_pylist()
    return {item["item_id"]: (item["item_text"], item["source_category"]) for item in items}


@pytest.fixture(scope="module")
def panels():
    """The users outside the control, and those in it."""
    is_control = "('0x' || left(sha256($1 || $2), 15))::bigint < 0.2 * 2 ** 60"
    control = [user for user in MANY if duckdb.execute(f"select {is_control}", [SECRET, user]).fetchall()[0][0]]
    return [user for user in MANY if user not in control], control


@pytest.mark.parametrize(
    "items",
    [
        {"path": None},
        {"path": None, "min_viewers": 0},
        {"path": "log.csv"},
        {"path": "l*.csv", "query": "select item, max(caption) as caption, max(label) as label from source group by 1"},
        {"query": "from 'log.csv'"},
    ],
    ids=str,
)
def test_a_value_from_the_log_needs_five_users_who_count(project, tmp_path, panels, items):
    members, control = panels
    (tmp_path / "left.txt").write_text(members[-1].upper())
    log = (
        HEADER
        + views(members[:20], 1, "Cats", "Pets")
        + views(members[20:21], 1, "My own and much longer words", "Zoo")
        + views(members[:5], 2, "Chess", "Filed by {}")
        + views(members[:4] * 2 + control, 3, "Seen by four and the control")
        + views(members[-5:], 4, "Seen by four and one who left")
    )
    config = project(log, events={"exclude_users": "left.txt"}, items=items | {"category": "label"})
    assert items_of(config) == {"1": ("Cats", "Pets"), "2": ("Chess", None), "3": (None, None), "4": (None, None)}


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ({"path": None}, "users' own words"),
        (
            {"path": "log.csv", "query": "select item, any_value(caption) as caption from source group by 1"},
            "own words",
        ),
        ({"query": "select item, caption from 'log.csv'"}, "without its column 'user'"),
        ({"path": "copy.csv"}, "rows by several users"),
    ],
    ids=str,
)
def test_reviews_are_no_item_text(project, tmp_path, items, words):
    (tmp_path / "copy.csv").write_text(REVIEWS)
    assert words in (message := refusal("preview", "-c", project(REVIEWS, items=items)))
    assert "catalogue" in message


def test_only_the_logs_own_table_of_a_database_is_the_log(project, tmp_path):
    project(REVIEWS)
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        for table in ("log", "items"):
            database.execute(f"create table {table} as from '{tmp_path}/{table}.csv'")

    def config(**items):
        return project(events={"path": "shop.duckdb", "table": "log"}, items={"path": "shop.duckdb", **items})

    assert items_of(config(table="items"))["3"] == ("Chess", None)
    assert "own words" in refusal("preview", "-c", config(table="log"))
    for tables in (
        "log",
        "(select 1) a,log",
        '/* reviews */"log"',
        "(select 1) a cross join(main.log cross join range(1))",
    ):
        assert "without its column" in refusal("preview", "-c", config(query=f"select item, caption from {tables}"))


def test_a_query_over_captions_is_watched_for_the_files_that_it_names(project, tmp_path):
    def inputs(joined):
        captions = {"videos": "videos", "model": "eyes", "base_url": "http://127.0.0.1:9/v1"}
        items = {"path": None, "query": f"from source join '{joined}' on item = video_id"}
        return RawInputs(Project.open(project(REVIEWS, items=items, captions=captions)), str(tmp_path / "work"))

    assert [file.name for file in inputs("items.csv").hashed("item_files")] == ["items.csv"]
    assert (inputs("items.csv").items_route_to_log(), inputs("log.csv").items_route_to_log()) == (None, "name")


def test_init_takes_no_reviews_for_item_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (log := tmp_path / "log.csv").write_text(REVIEWS)
    assert "--items" in refusal("init", "log.csv")
    pd.read_csv(log).assign(title="Cats").to_csv(log, index=False)
    gist("init", "log.csv")
    assert tomllib.loads((tmp_path / "gist.toml").read_text())["items"]["text"] == ["title"]


def test_a_new_opt_out_takes_a_text_out_of_the_next_build(project, tmp_path):
    log = HEADER + views(MANY, 1, "Cats") + views(MANY[:20], 2, "Chess")
    config = project(log, events={"exclude_users": "left.txt"}, items={"path": None})
    for leaving, without_text in (([], 0), (MANY[:16], 1)):
        (tmp_path / "left.txt").write_text("\n".join(["nobody", *leaving]))
        with open_build(Project.open(config), Request()) as build:
            assert build.summary("items")["without_text"] == without_text
            assert build.summary("events")["opt_outs"] == {"listed": len(leaving) + 1, "matched": len(leaving)}


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("visibility", ["Public", "unlisted", "public"]),
        ("is_private", ["false", "true", "false"]),
        ("isPublic", ["1", "", "1"]),
        ("private", ["", "yes", ""]),
        ("state", ["published", "draft", "published"]),
        ("privacy_status", ["everyone", "a new kind", "everyone"]),
        ("deleted_at", ["", "2026-01-01", ""]),
    ],
)
def test_private_items_stop_a_build_until_init_filters_them(project, tmp_path, column, values):
    items = f"item,caption,{column}\n" + "".join(f"{n + 1},Video {n + 1},{value}\n" for n, value in enumerate(values))
    config = project(LOG, items)
    assert f"'{column}' seems to mark private items" in refusal("preview", "-c", config)
    gist("init", tmp_path / "log.csv", "--items", tmp_path / "items.csv", "-c", config, "--force")
    assert [text for text, _ in items_of(config).values()] == ["Video 1", None, "Video 3"]
    assert gist("preview", "-c", config, "--json").json["dropped"] == {"private_item": 2}


def test_what_decides_a_column_of_visibility(project):
    items = "item,caption,visibility,published\n1,Cats,0,2020\n2,Diary,0,2021\n2,Diary,2,2021\n3,Chess,0,2022\n"
    queries = ({"query": f"select item, caption{more} from source"} for more in ("", ", visibility"))
    for undecided in ({}, *queries, {"public": "published > 2000"}):
        assert "items.public" in refusal("preview", "-c", project(LOG, items, items=undecided))
    assert items_of(project(LOG, items, items={"public": "visibility = 0"}))["2"] == (None, None)
    assert items_of(project(LOG, items, items={"ignore": "visibility"}))["2"] == ("Diary", None)
    assert len(items_of(project(LOG, items, items={"query": "from source where visibility = '2'"}))) == 1
    assert len(items_of(project(LOG, "item,caption,is_private,access\n1,Cats,no,public\n"))) == 1


@pytest.mark.parametrize(
    "listed",
    [
        *("ann\n1002.0", "ANN\n\ufeff1002", "a\u200bnn\n“1002”", 'User ID\r="1002"\r‘Ann’', "ａｎｎ\n001002"),
        *('["ann", 1002]', '{"ids": ["\\u0061nn", "1002"]}', "id;why\r1002;asked\rann;", 'ann|asked\n"1,002"'),
    ],
)
def test_an_opt_out_is_honoured_however_it_is_written(project, tmp_path, listed):
    (tmp_path / "left.txt").write_text(listed)
    config = project(LOG + "1002,1,2026-03-01,5\n", events={"exclude_users": "left.txt"})
    found = gist("preview", "-c", config, "--json").json
    assert (found["dropped"], found["opt_outs"]) == ({"excluded_user": 2}, {"listed": 2, "matched": 2})


def test_ids_that_match_nobody_are_counted(project, tmp_path):
    (tmp_path / "left.txt").write_text("u-7\nann\nbob")
    result = gist("preview", "-c", project(events={"exclude_users": "left.txt"}))
    assert "3 ids listed, 1 matched" in result.out
    assert "Of the 3 ids in events.exclude_users, 1 matched" in result.err
