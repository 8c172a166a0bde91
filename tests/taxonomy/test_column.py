"""Labels from the team's own column."""

import pytest

from gist_data.config import load_config
from gist_data.demo.videos import TOPICS
from gist_data.release.read import Release
from tests.support.commands import gist, refusal
from tests.support.projects import build, released_items, warehouse_of


@pytest.fixture
def relabelled(configure, platform, tmp_path):
    """A config for the platform, with other values in its catalogue."""

    def write(settings=None, **columns):
        platform.videos.assign(**columns).to_parquet(tmp_path / "items.parquet")
        return configure(**{"items": {"path": "items.parquet"}, "window": {"next": True}} | (settings or {}))

    return write


def categories(config):
    result = gist("taxonomy", "-c", config, "--json")
    return {row["category_name"]: row["parent_name"] for row in result.json["categories"][1:]}, result.err


def test_a_sample_too_small_to_build_from_still_shows_its_labels_but_exports_none(configure, platform, tmp_path):
    few = ", ".join(f"'{user}'" for user in platform.tastes.user_ids[:25])
    config = configure(events={"query": f"from source where uid in ({few})"}, items={"min_viewers": 5})
    names, messages = categories(config)
    assert (set(names), "too few users for a release" in messages) == (set(platform.videos["category"].dropna()), True)
    assert "too small for a release" in refusal("taxonomy", "-c", config, "--out", tmp_path / "topics.csv")


@pytest.mark.slow
def test_histories_hold_only_labelled_items_and_the_blanks_are_placed(release, built_config, platform):
    items = released_items(release).merge(
        platform.videos.drop_duplicates("caption", keep=False), left_on="object_text", right_on="caption"
    )
    assert (items["category_name"] == items["category"]).all()
    assert (items["parent_name"] == items["area"]).all()
    assert Release.open(release).manifest["labels"]["source"] == "column"
    with warehouse_of(built_config) as warehouse:
        placed = warehouse.sql(
            "select item_id as video_id, category_name from items join item_categories using (item_key) "
            "join categories using (category_id) where not is_sure"
        ).df()
    placed = placed.merge(platform.videos)
    assert placed["category"].count() < 0.1 * len(platform.videos)  # true labels that their texts seem to contradict
    placed = placed[placed["category"].isna()]
    assert (placed["category_name"] == placed["topic"].map(dict(enumerate(TOPICS)))).mean() > 5 / len(TOPICS)


@pytest.mark.slow
def test_an_excluded_category_is_nowhere_though_its_items_were_filed_next_door(
    configure, platform, topic_of_text, tmp_path
):
    videos = platform.videos.copy()
    misfiled = videos.index[
        videos["caption"].map(topic_of_text).eq("Cats") & videos["caption"].str.contains(r"(?i)\b(?:cat|kitten)")
    ][::3]
    videos.loc[misfiled, ["category", "area"]] = "Tea", "Food and drink"
    videos.to_parquet(tmp_path / "items.parquet")
    release = build(
        configure(
            items={"path": "items.parquet"}, privacy={"exclude_categories": ["cats"]}, cohorts={"total_histories": 300}
        )
    )
    assert set(Release.open(release).taxonomy()["category_name"]) == set(TOPICS) - {"Cats"}
    released, manifest = released_items(release), Release.open(release).manifest
    assert len(misfiled) > 1
    assert not released["object_text"].isin(videos.loc[misfiled, "caption"]).any()
    assert len(misfiled) <= manifest["counts"]["excluded"]["near_items"] < 0.12 * len(videos)
    assert manifest["settings"]["privacy"]["excluded"] == ["cats"]
    assert "Excluded: cats." in (release / "report.html").read_text()


def test_case_blank_parents_and_paths_give_the_same_categories(relabelled, platform):
    videos, is_odd = platform.videos, platform.videos.index % 2 == 1
    clean = {name: topic["area"] for name, topic in TOPICS.items()}
    untidy = relabelled(
        category=videos["category"].mask(is_odd, " " + videos["category"].str.lower()),
        area=videos["area"].mask(is_odd, videos["area"].str.lower()).mask(videos.index % 5 == 0),
    )
    assert categories(untidy)[0] == clean
    assert categories(relabelled(category=videos["area"] + " > " + videos["category"], area=None))[0] == clean


def test_one_name_under_two_parents_is_two_categories(relabelled, platform):
    found, messages = categories(relabelled(category=platform.videos["category"].replace(["Cats", "Tea"], "Other")))
    assert (found["Other (Animals)"], found["Other (Food and drink)"]) == ("Animals", "Food and drink")
    assert "several parents to 'Other'" in messages


def test_placeholders_are_blanks_and_only_spellings_of_one_value_merge(relabelled, platform):
    values, is_odd = platform.videos["category"], platform.videos.index % 2 == 1
    odd = values.replace({"Cats": "CATS", "Tea": "Mate\u0301", "Dogs": "?", "Soccer": "Ball > Other"})
    even = values.replace({"Tea": "Mat\u00e9", "Dogs": "-", "Soccer": "Net > Other"})
    found, messages = categories(relabelled(category=even.mask(is_odd, odd)))
    assert set(found) == set(TOPICS) - {"Tea", "Dogs", "Soccer"} | {"Mat\u00e9", "Other (Ball)", "Other (Net)"}
    assert "read as blanks: -, ?" in messages


@pytest.mark.slow
def test_a_value_that_is_renamed_under_kept_categories_is_seen_as_renamed(relabelled, platform):
    first = build(relabelled())
    values = platform.videos["category"].replace("Cats", "Felines")
    second = build(relabelled({"taxonomy": {"keep": "1.0.0"}}, category=values), "2.0.0")
    result = gist("diff", first, second, "--json").json["taxonomy"]
    assert (result["renamed"], result["added"], result["same_ids"]) == ([["Cats", "Felines"]], [], False)


@pytest.mark.slow
def test_a_renamed_value_stays_comparable_though_the_ids_move(relabelled, platform, release):
    renamed = build(relabelled(category=platform.videos["category"].replace("Soccer", "Football")), "2.0.0")
    result = gist("diff", release, renamed, "--json").json
    assert result["comparable"]
    assert result["taxonomy"]["added"] == result["taxonomy"]["removed"] == []
    assert (result["taxonomy"]["renamed"], result["taxonomy"]["same_ids"]) == ([["Soccer", "Football"]], False)


@pytest.mark.slow
def test_a_category_that_most_histories_share_gets_a_warning_and_is_not_comparable(relabelled, platform, release):
    lumped = platform.videos["area"].isin(["Sports", "Music", "Games", "Crafts"])
    config = relabelled(category=platform.videos["category"].mask(lumped, "Hobbies"), area=None)
    messages = gist("build", "-c", config, "--version", "2.0.0").err
    assert "'Hobbies' is an interest of" in messages
    assert "finer column in items.category" in messages
    assert not gist("diff", release, config.parent / "releases/clips/2.0.0", "--json").json["comparable"]


@pytest.mark.parametrize(
    ("columns", "proposed"),
    [
        ({"Topic": "category", "Category": "area"}, {"category": "Topic", "parent": "Category"}),
        ({"genre": "category", "uploader": "area"}, {"category": "genre"}),
        ({"category_id": "topic", "category": "topic"}, {}),  # numbers make no names
        ({"genres": "both"}, {}),
    ],
)
def test_init_proposes_a_column_of_labels_and_keeps_it_out_of_the_text(platform, tmp_path, columns, proposed):
    videos = platform.videos.assign(both=platform.videos["area"] + "|" + platform.videos["category"])
    catalogue = videos[["video_id", "caption"]].assign(**{name: videos[column] for name, column in columns.items()})
    catalogue.to_csv(tmp_path / "items.csv", index=False)
    gist("init", platform.config_path.parent / "logs", "--items", tmp_path / "items.csv", "-c", tmp_path / "gist.toml")
    items = load_config(tmp_path / "gist.toml").items
    assert items.model_dump(include={"category", "parent"}, exclude_none=True) == proposed
    assert not set(items.text) & set(proposed.values())
