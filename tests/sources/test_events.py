"""Logs as teams really save them, read through `preview`."""

import gzip
import re

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from gist_data.sources.locate import locate
from tests.support import readings
from tests.support.commands import free_port, gist, refusal
from tests.support.logs import CLEAN, ITEMS, LOG, preview, with_times

UNTIDY = {
    "clean": LOG,
    "bom and crlf": "\ufeff" + LOG.replace("\n", "\r\n"),
    "bare returns": LOG.replace("\n", "\r"),
    "semicolons and decimal commas": LOG.replace(",", ";").replace(".", ","),
    "tabs": LOG.replace(",", "\t"),
    "header case and spaces": LOG.replace("user,item,when,rating", " User , ITEM,When ,Rating"),
    "title and empty rows": "Views in March\n\n" + LOG.replace("\nann", "\n,,,\n\nann") + "\n\n",
    "header repeated": LOG.replace("\nann", "\nuser,item,when,rating\nann"),
    "quoted": re.sub(r"([^,\n]+)", r'"\1"', LOG),
    "ids as floats": LOG.replace(",2,", ",2.0,"),
    **{
        spelling: with_times(lambda time, spelling=spelling: f'"{time.strftime(spelling)}"')
        for spelling in (
            "%d.%m.%Y %H:%M",
            "%m/%d/%y %I:%M %p",
            "%d %b %Y %H:%M",
            "%B %d, %Y %H:%M",
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y%m%d%H%M%S",
        )
    },
    "snowflake": with_times(lambda time: f"{time - pd.Timedelta(hours=8)}.000 -0800"),
    "a space before Z": with_times(lambda time: f"{time}.000 Z"),
    "abbreviation": with_times(lambda time: f"{time + pd.Timedelta(hours=2)} CEST"),
    "java": with_times(lambda time: f"{time - pd.Timedelta(hours=8):%a %b %d %H:%M:%S PST %Y}"),
    "mixed units": with_times(lambda time: str(int(time.timestamp()) * 1000 ** (time.day % 3))),
    "offsets": with_times(lambda time: time.tz_localize("UTC").tz_convert("Asia/Tokyo").isoformat()),
    **{
        f"10^{digits} a second": with_times(lambda time, n=digits: str(int(time.timestamp()) * 10**n))
        for digits in (0, 3, 6)
    },
}


@pytest.mark.parametrize("form", UNTIDY)
def test_an_untidy_log_reads_as_the_clean_one(project, form):
    assert preview(project(UNTIDY[form])) == CLEAN


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("log.parquet", lambda rows, path: rows.to_parquet(path)),
        ("hive", lambda rows, path: rows.to_parquet(path, partition_cols=["item"])),
        ("log.jsonl.gz", lambda rows, path: rows.to_json(path, orient="records", lines=True, date_format="iso")),
        ("log.json", lambda rows, path: rows.to_json(path, orient="records", indent=2, date_format="iso")),
        ("log [1].tsv.gz", lambda rows, path: rows.to_csv(path, sep="\t", index=False)),
        ("0001_part_00", lambda rows, path: rows.to_parquet(path)),
        ("log.csv.zip", lambda rows, path: rows.to_csv(path, index=False)),
        ("log.tar.gz", lambda rows, path: rows.to_csv(path, index=False)),
        ("log.csv.zst", lambda rows, path: path.write_bytes(pa.compress(rows.to_csv().encode(), "zstd", asbytes=True))),
        (
            "firehose",
            lambda rows, path: path.write_text(
                rows.to_json(orient="records", lines=True, date_format="iso").replace("\n", "")
            ),
        ),
        ("log.duckdb", lambda rows, path: duckdb.connect(path).from_df(rows).create("views")),
    ],
)
def test_other_formats(project, rows, tmp_path, name, write):
    write(rows, tmp_path / name)
    assert preview(project(events={"path": name})) == CLEAN


@pytest.mark.slow
def test_an_object_store(project, rows, monkeypatch):
    import fsspec
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.setenv(f"AWS_{name}", "test")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server.start()
    try:
        store = fsspec.filesystem("s3")
        store.mkdir("logs")
        store.pipe({"logs/a/1.parquet": rows[:2].to_parquet(), "logs/a/2.parquet": rows[2:].to_parquet()})
        store.pipe({"logs/a/_SUCCESS": b"", "logs/b/1.csv.gz": gzip.compress(LOG.encode())})
        for marker in ("a", "a/", "a/empty/", "a/day_$folder$"):
            store.call_s3("put_object", Bucket="logs", Key=marker)
        for folder in ("s3://logs/a", "s3://logs/a/", "s3://logs/a/*"):
            files = locate(folder, "events.path")
            assert [(file.name, file.has_changed()) for file in files] == [("1.parquet", False), ("2.parquet", False)]
        assert preview(project(events={"path": "s3://logs/a"})) == CLEAN
        assert preview(project(events={"path": "s3://logs/b/*.gz"}, engine={"shared": "s3://logs/work"})) == CLEAN
    finally:
        server.stop()


def test_a_query_reshapes_a_log(project):
    query = "from source where rating != '0'"
    assert preview(project(LOG + "bob,1,2026-03-01,0\n", events={"query": query})) == CLEAN


def test_a_zone_applies_to_times_that_name_none(project):
    assert preview(project(events={"timezone": "Asia/Shanghai"}))["first_time"] == "2026-03-02T01:15:00+00:00"


def test_every_dropped_row_has_a_reason_and_nothing_is_multiplied(project):
    bad = {
        "duplicate": "007,1,2026-03-13 08:30:00,3.5",
        "missing_user": ",1,2026-03-13,5",
        "missing_item": "bob,,2026-03-13,5",
        "bad_time": "bob,1,yesterday,5",
        "unreadable_value": "bob,1,2026-03-13,great",
        "unknown_item": "bob,99,2026-03-13,5",
        "item_without_text": "bob,4,2026-03-13,5",
        "no_signal": "bob,1,2026-03-13,2.1",
        "malformed_row": "bob,1",
    }
    files = (LOG + "\n".join(bad.values()), ITEMS + "3,Chess\n4,\n")
    config = project(*files, events={"max_bad_share": 1})
    assert preview(config) == CLEAN | {"events_read": 13, "dropped": dict.fromkeys(bad, 1)}
    assert "time yesterday" in gist("preview", "-c", config).out
    assert "5 of the log's 13 rows cannot be read" in refusal("preview", "-c", project(*files))


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (re.sub(r"2026-\S+", "03/04/2026", LOG), "events.time_format"),
        (LOG.replace("ann", "Zoë").encode("cp1252"), "events.encoding"),
        (LOG.encode("utf-16"), "events.encoding"),
        (re.sub(r"\d\.5", "1,234", LOG.replace(",", ";")), "events.decimal"),
        (LOG.partition("\n")[2], "events.columns"),
        (LOG.replace("\n7,", '\n"7,'), "quotation mark"),
        (with_times(lambda time: f"{time} BST"), "events.timezone"),
        (LOG + "x" * 2_100_000, "longer than the limit"),
    ],
    ids=lambda value: str(value)[:18],
)
def test_an_ambiguous_log_names_the_setting(project, log, words):
    assert words in refusal("preview", "-c", project(log))


def test_a_truncated_gzip_is_an_error(project, tmp_path):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress((LOG * 50).encode())[:-12])
    assert "cut off" in refusal("preview", "-c", project(events={"path": "log.csv.gz"}))


def test_an_overlong_item_text_is_refused(project):
    assert "limit of 100,000" in refusal("preview", "-c", project(LOG, ITEMS + "4," + "word " * 30_000))


def test_a_config_with_a_bom_and_crlf(project):
    config = project()
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes().replace(b"\n", b"\r\n"))
    assert preview(config) == CLEAN


def test_nested_fields_are_columns(project, rows, tmp_path):
    nested = rows.assign(user=[{"id": user, "more": {"age": 30}} for user in rows["user"]])
    nested.to_json(tmp_path / "log.jsonl", orient="records", lines=True, date_format="iso")
    assert "such as 'user.id'" in refusal("preview", "-c", project(events={"path": "log.jsonl"}))
    assert preview(project(events={"path": "log.jsonl", "user": "user.id"})) == CLEAN


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_column_that_some_files_lack_is_named(project, rows, tmp_path, ending):
    for number, part in enumerate([rows[:2], rows[2:].rename(columns={"rating": "stars"})]):
        getattr(part, f"to_{ending}")(tmp_path / f"day{number}.{ending}", index=False)
    result = gist("preview", "-c", project(events={"path": "day*"}))
    assert "files have no column 'rating'" in result.err
    assert "No event got signals.implicit_positive" in result.err
    assert "{'rating': NULL}" in result.out


def test_a_time_of_day_alone_gets_the_query_that_joins_the_date(project):
    assert "events.query" in refusal("preview", "-c", project(re.sub(r"2026-\S+ ", "", LOG)))


def test_a_log_with_no_times_keeps_the_order_of_each_users_rows(tmp_path):
    log = readings.log_of(lambda n: {}).sample(frac=1, random_state=0)
    with_repeats = pd.concat([log, log[::-1]]).drop(columns="timestamp")
    reading = readings.read(tmp_path, with_repeats, events={"time": None}, signals={"implicit_positive": "true"})
    events = pd.read_parquet(tmp_path / "work/events").sort_values("time_us")
    key_of = {item: key for key, item in enumerate(sorted(readings.ITEMS["video_id"]))}
    in_the_log = log["video_id"].map(key_of).groupby(log["user_id"]).agg(tuple)
    assert sorted(events.groupby("user_key")["item_key"].agg(tuple)) == sorted(in_the_log)
    assert reading.summary.first_time is None
