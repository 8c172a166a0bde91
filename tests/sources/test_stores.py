"""What each store and format does that a plain reader gets wrong."""

import datetime
import json
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from gist_data.config import Source
from gist_data.errors import GistError
from gist_data.project.folders import Project
from gist_data.project.raw_files import RawInputs
from gist_data.sources.connectors.lake_errors import explained
from gist_data.sources.inputs import find_input, opened
from gist_data.sources.tables import VIEW
from gist_data.sources.times import read_times
from tests.support.commands import gist
from tests.support.lakes import write_delta, write_iceberg
from tests.support.logs import CLEAN, preview

THREE = {"user": ["ann", "bo", "cy"], "day": ["a", "a", "b"]}


def read(path, columns='"user"', **settings):
    with opened(Source(path=str(path), **settings), "events", []) as table:
        return sorted(value for (value,) in table.database.rows(f"select {columns} from {VIEW}"))


def test_rows_that_are_only_in_duckdbs_wal_are_read_and_hashed(project, tmp_path):
    def commit(statement):
        with duckdb.connect(tmp_path / "db/log.duckdb") as database:
            database.execute(f"pragma disable_checkpoint_on_shutdown; {statement}")
        inputs = RawInputs(Project.open(project(events={"path": "db/log.duckdb"})), str(tmp_path))
        return (tmp_path / "db/log.duckdb").read_bytes(), inputs.hashed("log_files"), inputs.observed("log_files")

    (tmp_path / "db").mkdir()
    before, after = commit("create table t as select 'ann' as user; checkpoint"), commit("insert into t values ('bo')")
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, False]
    assert read(tmp_path / "db/log.duckdb") == read(tmp_path / "db") == ["ann", "bo"]


def test_deltas_log_wins_over_iceberg_metadata_beside_it(tmp_path):
    lagging = write_iceberg(tmp_path / "t", THREE).metadata_location
    write_delta(tmp_path / "t", THREE).delete("\"user\" = 'bo'")
    assert read(tmp_path / "t") == ["ann", "cy"]
    with pytest.raises(GistError, match="part of the Delta table t,"):
        read(lagging)


@pytest.mark.parametrize("folder", ["t", "table=views"])
def test_no_key_value_folder_brings_deleted_rows_back(tmp_path, folder):
    write_delta(tmp_path / "lake" / folder, THREE, partition_by=["day"]).delete("\"user\" = 'bo'")
    (tmp_path / "lake/a/day=a").mkdir(parents=True)
    pq.write_table(pa.table(THREE), tmp_path / "lake/a/day=a/plain.parquet")
    assert read(tmp_path / "lake" / folder) == ["ann", "cy"]
    for part in (f"{folder}/day=a", f"{folder}/day=*", "*/day=a/*.parquet", ""):
        with pytest.raises(GistError, match="deleted rows"):
            read(tmp_path / "lake" / part)


def test_deltas_string_views_are_copied_at_any_depth(tmp_path):
    names = [f"a text too long to be inlined {n:05}" for n in range(30_000)]
    write_delta(tmp_path / "t", {"user": names, "about": [{"name": name, "tags": [name]} for name in names]})
    assert read(tmp_path / "t", '"about.tags"[1]') == names


def test_a_delta_commit_with_no_data(project, rows, tmp_path):
    pytest.importorskip("deltalake").DeltaTable.create(tmp_path / "t", pa.table(rows).schema)
    config = project(events={"path": "t"}, window={"start": "2026-03-01"})
    assert "The log is empty" in gist("preview", "-c", config, status=2).err
    write_delta(tmp_path / "t", rows, mode="append").alter.set_table_description("views")
    assert preview(config) == CLEAN


def test_icebergs_object_storage_layout(tmp_path):
    write_iceberg(tmp_path / "t", THREE, properties={"write.object-storage.enabled": "true"})
    assert read(tmp_path / "t") == THREE["user"]
    with pytest.raises(GistError, match="deleted rows"):
        read(tmp_path / "t/data")


def test_a_failed_iceberg_commit_is_not_taken_for_the_table(tmp_path):
    table = write_iceberg(tmp_path / "t", THREE)
    committed = Path(table.metadata_location)
    table.append(pa.table(THREE))
    failed, hint = Path(table.metadata_location), committed.with_name("version-hint.text")
    assert failed.name in find_input(Source(path=str(tmp_path / "t")), "events").notes[0]
    hint.write_text(committed.name)
    with pytest.raises(GistError, match="failed commit"):
        read(tmp_path / "t")
    assert read(committed) == THREE["user"]

    winner = shutil.copy(committed, failed.with_name("00002-winner.metadata.json"))  # of a race for one number
    hint.write_text(winner.name)
    assert read(tmp_path / "t") == THREE["user"]
    hint.unlink()
    with pytest.raises(GistError, match="failed commit"):
        read(tmp_path / "t")


def test_iceberg_is_read_one_file_at_a_time(tmp_path, monkeypatch):
    table = write_iceberg(tmp_path / "t", THREE)
    for _ in range(2):
        table.append(pa.table(THREE))
    scan, asked = pytest.importorskip("pyiceberg.io.pyarrow").ArrowScan, []
    to_batches = scan.to_record_batches
    monkeypatch.setattr(scan, "to_record_batches", lambda self, tasks: asked.extend(tasks) or to_batches(self, tasks))
    with find_input(Source(path=str(tmp_path / "t")), "events").connector.read(None) as reader:
        assert (len(reader.read_next_batch()), len(asked)) == (3, 1)
        assert (len(reader.read_all()), len(asked)) == (6, 3)


NEW_FEATURE = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["new"], "writerFeatures": ["new"]}


@pytest.mark.parametrize(
    ("write", "pattern", "content", "cause"),
    [
        (write_delta, "*.parquet", None, "is gone"),
        (write_delta, "*.parquet", "PAR1", "damaged"),
        (write_delta, "_delta_log/*.json", '{"add', "damaged"),
        (write_delta, "_delta_log/*.json", None, "log is empty"),
        (write_delta, "_delta_log/*.json", NEW_FEATURE, "a feature that its reader lacks"),
        (write_iceberg, "data/*", None, "is gone"),
        (write_iceberg, "metadata/snap*", "xx", "damaged"),
        (write_iceberg, "metadata/00001*", "{", "damaged"),
    ],
)
def test_a_lake_tables_failure_names_its_cause(tmp_path, write, pattern, content, cause):
    write(tmp_path / "t", THREE)
    [path] = (tmp_path / "t").glob(pattern)
    if isinstance(content, dict):
        path.with_stem(f"{1:020}").write_text(json.dumps({"protocol": content}))
    elif content:
        path.write_text(content)
    else:
        path.unlink()
    with pytest.raises(GistError, match=cause) as raised:
        read(tmp_path / "t")
    assert "your credentials" not in str(raised.value)


def test_only_a_refusal_of_access_blames_the_credentials():
    with pytest.raises(GistError, match="your credentials"), explained("It is a table", None, reader="deltalake"):
        raise PermissionError(13, "Permission denied")


@pytest.mark.parametrize("column", ["when", "context.when"])
def test_sparks_int96_times_are_utc_whatever_the_logs_zone(tmp_path, column):
    nine = datetime.datetime(2026, 3, 1, 9, tzinfo=datetime.UTC)
    rows = pa.table({"earlier": [[nine]], "context": [{"page": "home", "when": nine}], "when": [nine]})
    pq.write_table(rows, tmp_path / "old.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    pq.write_table(rows, tmp_path / "new.parquet")
    for path, count in ((tmp_path / "old.parquet", 1), (tmp_path, 2)):
        with opened(Source(path=str(path)), "events", []) as table:
            times = read_times(table, column, time_format=None, zone="Asia/Tokyo", decimal=None)
            assert (
                table.database.rows(f"select {times.microseconds} / 1e6 from {VIEW}") == [(nine.timestamp(),)] * count
            )


class Azure(MemoryFileSystem):
    """Takes URLs as adlfs does: a path starts with the container, and only the URL names the account."""

    protocol, root_marker = ("abfs", "abfss"), ""
    store, pseudo_dirs = {}, [""]

    def __init__(self, account, **options):
        super().__init__(**options)

    @staticmethod
    def _get_kwargs_from_urls(url):
        return {"account": urlsplit(url).hostname} if "@" in url else {}

    @classmethod
    def _strip_protocol(cls, path):
        parts = urlsplit(path)
        return f"{parts.username or parts.netloc}{parts.path}".strip("/")


def test_an_azure_url_keeps_its_container_and_account(project, rows, tmp_path):
    url = "abfss://logs@acme.dfs.core.windows.net/views"
    fsspec.register_implementation("abfss", Azure, clobber=True)
    Azure("acme").pipe("logs/views/a.parquet", rows.to_parquet())
    gist("init", url, "--items", tmp_path / "items.csv", "-c", tmp_path / "azure.toml")
    assert Project.open(tmp_path / "azure.toml").config.events.model_dump()["path"] == url
    assert preview(project(events={"path": url})) == CLEAN
