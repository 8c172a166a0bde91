import json
import shutil

import pyarrow.parquet as pq
import pytest

from dagster_defs.launch import launch
from gist_data.errors import CheckFailedError
from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.release.read import Release
from gist_data.release.verify import checksums, verify
from tests.support.commands import finish, gist, refusal, start
from tests.support.projects import KEY, build, warehouse_of

CORRUPTIONS = {
    "catalogue": "update items set item_id = 'the same' where item_key < 2",
    "members": "update panels set panel = 'control' where user_key = (select min(user_key) from profiles)",
    "items": "update pool_items set object_text = 'write to ann@example.com' where rowid = 0",
    "taxonomy": "update categories set category_name = 'Same' where category_id in (1, 2)",
    "cohorts": "update cohorts set members = 9 where cohort = 0",
    "histories": "delete from oracle where rowid = 0",
    "splits": "update splits set split = 'spare' where rowid = 0",
}


def corrupt(config, suite):
    if suite == "taxonomy":  # version 2.0.0 would label afresh, with the categories of 1.0.0
        with open_build(Project.open(config), Request("2.0.0")) as opened:
            opened.ensure("taxonomy")
    if suite in CORRUPTIONS:
        with warehouse_of(config) as warehouse:
            warehouse.execute(CORRUPTIONS[suite])
        return
    shard = next(config.parent.glob(".gist/work/*/events/*.parquet"))
    events = pq.read_table(shard).to_pandas()
    events.loc[0, "signal"] = 9
    events.to_parquet(shard)


def test_a_release_holds_the_contracts_files_and_columns(release):
    assert set(checksums(release)) >= {
        *(f"data/{split}.parquet" for split in ("train", "validation", "test")),
        *("labels/oracle.parquet", "labels/items.parquet", "taxonomy.csv", "manifest.json", "audit.json"),
        *("report.html", "README.md", "croissant.json"),
    }
    columns = ["user_id", "object_id", "object_text", "interaction_type", "interaction_time"]
    assert pq.read_schema(release / "data/test.parquet").names == columns
    assert pq.read_schema(release / "labels/oracle.parquet").names == ["user_id", "category_id"]
    counts = json.loads((release / "manifest.json").read_text())["counts"]
    assert counts["splits"]["test"]["histories"] > counts["histories"] / 2


def test_no_user_id_key_or_path_is_in_the_release_or_in_dagsters_storage(release, platform):
    private = release.parents[2] / ".gist"
    secrets = [KEY.encode(), *map(str.encode, platform.tastes.user_ids)]
    folders = (release, private / "dagster", private / "records", *private.glob("work/*/data_docs"))
    assert len(folders) == 4
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        content = pq.read_table(path).to_pandas().to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        assert not any(secret in content for secret in secrets), path
        if path.is_relative_to(release):
            assert str(platform.config_path.parent).encode() not in content


@pytest.mark.parametrize("suite", ["events", *CORRUPTIONS])
def test_a_corrupt_table_stops_the_release(built_config, suite):
    corrupt(built_config, suite)
    with pytest.raises(CheckFailedError, match=f"The {suite} check failed"):
        build(built_config, "2.0.0")
    assert [path.name for path in (built_config.parent / "releases/clips").iterdir()] == ["1.0.0"]


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["events", "members", "splits"])  # the first, a middle and the last of the checks
def test_a_corrupt_table_stops_a_dagster_run_also_of_the_release_alone(built_config, suite):
    corrupt(built_config, suite)
    assert f"The {suite} check failed" in gist("build", "-c", built_config, "--version", "2.0.0", status=1).err
    with pytest.raises(CheckFailedError, match=f"The {suite} check failed"):
        launch(Project.open(built_config), Request("2.0.0"), only="release")
    assert [path.name for path in (built_config.parent / "releases/clips").iterdir()] == ["1.0.0"]


@pytest.mark.slow
def test_the_same_build_is_up_to_date_and_another_never_overwrites(built_config):
    release = built_config.parent / "releases/clips/1.0.0"
    before = checksums(release)
    again = gist("build", "-c", built_config, "--version", "1.0.0")
    assert "is up to date" in again.out
    assert "histories:" not in again.err
    built_config.write_text(built_config.read_text() + "splits = {train = 0.4}\n")
    assert "the setting splits.train" in refusal("build", "-c", built_config, "--version", "1.0.0")
    assert checksums(release) == before


@pytest.mark.slow
def test_a_change_of_settings_recomputes_only_what_depends_on_it_and_warns_of_the_overlap(built_config):
    built_config.write_text(
        built_config.read_text().replace("total_histories = 60", "max_histories = 50, histories = 2")
    )
    result = gist("build", "-c", built_config, "--version", "1.1.0")
    stages = {line.partition(":")[0] for line in result.err.splitlines()}
    assert {"histories", "oracle", "privacy"} <= stages
    assert not {"items", "events", "embeddings", "item_pools", "profiles"} & stages
    newer = Release.open(built_config.parent / "releases/clips/1.1.0")
    assert (newer.manifest["counts"]["histories"], newer.audit()["privacy"]["attacked_with"]) == (50, ["clips 1.0.0"])
    assert "clips 1.0.0 draw on the same users" in result.err
    for page in ("README.md", "report.html"):
        assert "same users as clips 1.0.0" in (built_config.parent / "releases/clips/1.1.0" / page).read_text()


@pytest.mark.slow
def test_releases_of_different_months_share_users_and_each_is_restored_as_it_was(configure):
    config = configure()
    first = build(config, "1.0.0", "--window-start", "2026-03-01")
    messages = gist("build", "-c", config, "--version", "1.1.0", "--window-start", "2026-03-31").err
    assert "clips 1.0.0 draw on the same users" in messages
    before = checksums(first)
    shutil.rmtree(first)
    assert checksums(build(config, "1.0.0")) == before


@pytest.mark.slow
def test_a_deleted_release_is_regenerated_or_the_input_that_differs_is_named(configure, platform, tmp_path):
    captions = shutil.copy(platform.config_path.parent / "captions.jsonl", tmp_path / "captions.jsonl")
    config = configure(items={"path": "captions.jsonl"})
    release = build(config)
    before = checksums(release)
    shutil.rmtree(release)
    assert checksums(build(config, "1.0.0", "--fresh")) == before
    shutil.rmtree(release)
    captions.write_text(captions.read_text().replace("Nobody", "No one", 1))
    assert "the input items.path: captions.jsonl" in refusal("build", "-c", config, "--version", "1.0.0")
    assert not release.exists()


@pytest.mark.slow
def test_a_killed_build_leaves_no_partial_release_and_two_at_once_finish_it(configure, release, platform):
    config = configure(window={"next": True})
    folder = config.parent / "releases/clips/1.0.0"
    for moment in ("events:", "histories:", "release:"):
        process = start("build", "-c", config, "--version", "1.0.0")
        assert any(line.startswith(moment) for line in process.stderr)
        process.kill()
        process.communicate()
        assert not folder.exists() or not verify(folder).problems
    both = [start("build", "-c", config, "--version", "1.0.0", "--json") for _ in range(2)]
    results = list(map(finish, both))
    assert "up to date" in [result.json["status"] for result in results]
    assert checksums(folder) == checksums(release)
    assert not any(secret in result.err for result in results for secret in (KEY, *platform.tastes.user_ids))
