"""Delta Lake, Iceberg, databases and dated partitions."""

import contextlib
import json
import os
import shutil
import sqlite3
import sys
from urllib.parse import urlsplit

import pandas as pd
import pyarrow as pa
import pytest

from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.release.verify import checksums
from tests.support.commands import gist, refusal
from tests.support.lakes import write_delta, write_iceberg
from tests.support.logs import CLEAN, preview
from tests.support.projects import build, data_and_labels

WINDOW = {"start": "2026-03-01"}


def with_extras(rows):
    """Beside the log's rows, one by a user who is then erased and one from a year before."""
    extras = rows[:2].assign(user=["erased", "old"], when=[rows["when"][0], pd.Timestamp("2025-03-01")])
    both = pd.concat([rows, extras], ignore_index=True)
    return both.assign(when=both["when"].dt.as_unit("us"), dt=both["when"].dt.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(("write", "library"), [(write_delta, "deltalake"), (write_iceberg, "pyiceberg.table")])
def test_a_lake_table_is_read_without_its_deleted_rows(project, rows, tmp_path, monkeypatch, write, library):
    write(tmp_path / "t", with_extras(rows), partition_by=["dt"]).delete("\"user\" = 'erased'")
    assert preview(project(events={"path": "t"}))["events_read"] == 5
    assert preview(project(events={"path": "t"}, window=WINDOW)) == CLEAN
    assert "also hold deleted rows" in refusal("preview", "-c", project(events={"path": "t/**/*.parquet"}))
    monkeypatch.setitem(sys.modules, library, None)
    assert "pip install 'gist-data[" in refusal("preview", "-c", project(events={"path": "t"}))


def test_delta_partitions_serve_where_times_are_text(project, rows, tmp_path):
    table = with_extras(rows).query("user != 'erased'").astype({"when": str}).reset_index(drop=True)
    write_delta(tmp_path / "t", table, partition_by=["dt"])
    assert preview(project(events={"path": "t"}, window=WINDOW)) == CLEAN


def test_a_delta_tables_files_are_never_read_as_plain_ones(project, rows, tmp_path):
    write_delta(tmp_path / "logs/t", rows)
    rows.to_parquet(tmp_path / "logs/a.parquet")
    shutil.make_archive(tmp_path / "t", "zip", tmp_path / "logs/t")
    for events in ({"path": "logs"}, {"path": "t.zip"}, {"query": "from 'logs/t/*.parquet'"}):
        assert "deleted rows" in refusal("preview", "-c", project(events=events))


@pytest.mark.slow
def test_a_release_keeps_its_snapshot(configure, log, release, tmp_path):
    table = write_delta(tmp_path / "t", log)
    config = configure(events={"path": "t"}, window={"next": True})
    first = build(config)
    assert data_and_labels(first) == data_and_labels(release)
    before = checksums(first)
    record = json.loads((tmp_path / ".gist/records/clips/1.0.0/record.json").read_text())
    assert record["snapshots"]["log_files"].startswith("Delta version 0 ")
    table.delete("liked")
    shutil.rmtree(first)
    assert checksums(build(config)) == before
    assert not list(tmp_path.glob(".gist/work/clips/fetched/*"))


@pytest.mark.parametrize("ending", ["parquet", "csv"])
@pytest.mark.parametrize("folder", ["dt=%Y-%m-%d", "year=%Y/month=%-m/day=%-d"])
def test_only_the_partitions_that_the_window_needs_are_read(project, rows, tmp_path, ending, folder):
    def write(day, part):
        (place := tmp_path / "logs" / pd.Timestamp(day).strftime(folder)).mkdir(parents=True)
        getattr(part, f"to_{ending}")(place / f"part.{ending}", index=False)
        return place / f"part.{ending}"

    write("2026-03-13", rows[:3])
    write("2026-05-20", rows[3:])  # it arrived late
    write("2025-12-31", rows).write_bytes(b"\0broken")
    result = gist("preview", "-c", project(events={"path": "logs"}, window=WINDOW), "--json").json
    assert (result["events_kept"], result["files_outside_window"]) == (4, 1)


@pytest.mark.parametrize("source", [{"path": "log.db"}, {"path": "sqlite:///log.db", "query": "select * from views;"}])
def test_sqlite_with_columns_of_mixed_types(project, rows, tmp_path, source):
    pytest.importorskip("adbc_driver_sqlite")
    with contextlib.closing(sqlite3.connect(tmp_path / "log.db")) as database, database:
        database.execute('create table views (user, item, "when", rating)')
        values = rows.astype({"when": str}).astype(object)
        values["user"] = pd.Series([2**60, str(2**60), 2**60 + 1, "ann"], dtype=object)
        database.executemany("insert into views values (?, ?, ?, ?)", values.to_numpy().tolist())
    assert preview(project(events=source)) == CLEAN
    assert "Did you mean 'views'" in refusal("preview", "-c", project(events={"path": "log.db", "table": "view"}))


@pytest.fixture
def postgres(rows, monkeypatch):
    """The table `Views`, and a URL that leaves the password to the environment."""
    url = os.environ.get("GIST_DATA_TEST_POSTGRES_URL") or pytest.skip("needs PostgreSQL")
    with (
        pytest.importorskip("adbc_driver_postgresql.dbapi").connect(url, autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        cursor.adbc_ingest("raw", pa.table(with_extras(rows)), mode="replace")
        cursor.execute('drop table if exists "Views"')
        cursor.execute(
            """create table "Views" as select md5("user")::uuid as "user", item::numeric(20, 2), rating::numeric,
            "when" at time zone 'UTC' as "when" from raw where "user" != 'erased'"""
        )
    monkeypatch.setenv("LOG_PASSWORD", password := urlsplit(url).password)
    return url.replace(f":{password}@", ":${LOG_PASSWORD}@")


def test_postgresql_by_table_or_query_and_never_shows_its_password(project, postgres, monkeypatch):
    assert preview(project(events={"path": postgres, "table": "public.Views"}, window=WINDOW)) == CLEAN
    query = """select * from "Views" where "when" > '2026-01-01' -- this year"""
    assert preview(project(events={"path": postgres, "query": query})) == CLEAN
    assert '"missing" does not exist' in refusal(
        "preview", "-c", project(events={"path": postgres, "table": "missing"})
    )
    monkeypatch.setenv("LOG_PASSWORD", "wrong/pass@word")
    message = refusal("preview", "-c", project(events={"path": postgres, "table": "Views"}))
    assert ("authentication failed" in message, "wrong" in message) == (True, False)


def test_postgresqls_intervals_are_seconds_and_its_json_has_fields(project, postgres):
    query = """select to_jsonb("user") as "user", "when", rating * interval '1 second' as rating,
        array[interval '1 day'] as pauses, jsonb_build_object('id', item::int) as about from "Views"
        where "when" > '2026-01-01'"""
    events = {"path": postgres, "query": query, "item": "about.id"}
    assert preview(project(events=events, items={"id": "item"})) == CLEAN


@pytest.mark.slow
def test_a_build_from_postgresql_sees_a_deletion_and_stores_no_password(configure, log, postgres, release, tmp_path):
    from adbc_driver_postgresql import dbapi

    url = os.environ["GIST_DATA_TEST_POSTGRES_URL"]
    config = configure(events={"path": url, "table": "log"}, window={"next": True})
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("log", pa.table(log), mode="replace")
        assert data_and_labels(build(config, "1.0.0", "--fresh")) == data_and_labels(release)
        cursor.execute("delete from log where uid = (select min(uid) from log)")
    with open_build(Project.open(config), Request()) as opened:
        assert opened.summary("events")["users"] == log["uid"].nunique() - 1
    password = urlsplit(url).password.encode()
    assert [path.name for path in tmp_path.rglob("*") if path.is_file() and password in path.read_bytes()] == [
        "gist.toml"
    ]
