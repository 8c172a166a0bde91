"""Files that could be read as something else: each gives the right value, or a message that names the cause."""

import json
import shutil
import tomllib
import uuid
import zipfile
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gist_data.taxonomy.exchange import read_taxonomy
from tests.support.commands import gist, refusal
from tests.support.logs import CLEAN, ITEMS, LOG, preview, with_times

HEADER, *LINES = LOG.splitlines(keepends=True)

# For each of the shared cases: fields of `preview --json`, or words of the refusal.
CASES = {
    "bst-zone": {"first_time": "2026-07-13T09:00:00+00:00"},
    "date-in-three-columns": "make_date",
    "delta-deleted-rows": "Delta table",
    "file-vanishes-json": {"events_kept": 6},
    "file-vanishes-no-header": "xab",
    "float-ids-csv": "rounded",
    "float-ids-parquet": "rounded",
    "init-device-as-user": {"users": 3},
    "init-ebnerd-guesses": {"first_time": "2026-03-13T10:00:00+00:00", "explicit_positive": 0, "implicit_positive": 2},
    "init-index-as-item-id": {"items": 2, "setting": "anime_id"},
    "init-no-header-iso": {"events_kept": 6, "users": 3, "explicit_negative": 1},
    "init-segment": {"explicit_positive": 2, "implicit_positive": 2, "implicit_negative": 1, "explicit_negative": 1},
    "init-unrated-as-dislike": {"explicit_negative": 0, "events_kept": 2},
    "items-without-id": "no id column",
    "json-concatenated-empty": {"events_kept": 6},
    "json-sparse-nested": {"events_kept": 20},
    "list-columns": "is a list",
    "mixed-time-units": "different units",
    "nested-mixed-id": {"users": 3},
    "null-text": {"without_text": 2, "example_text": "Hills"},
    "null-user-words": "5 of the log's 11 rows cannot be read, mostly as missing_user",
    "parquet-binary-text": {"example_text": "Café de l'été"},
    "parquet-decimal-ids": {"events_kept": 6},
    "parquet-no-ending": {"events_kept": 6},
    "python-literals-empty": 'format = "python"',
    "snowflake-times": {"events_kept": 6, "first_time": "2026-03-13T18:00:00+00:00"},
    "spark-backslash-quotes": {"example_text": 'The "best" rye, baked', "rows_read": 3},
    "tsv-quote-swallows": {"rows_read": 206},
    "zip-first-member": {"events_read": 6},
    "zstd": {"events_kept": 6},
}


@pytest.mark.parametrize("case", CASES)
def test_a_shared_case(shared, tmp_path, monkeypatch, case):
    monkeypatch.chdir(folder := shutil.copytree(shared / "cases" / case, tmp_path / case))
    commands = (folder / "README").read_text().partition("\n")[0].removeprefix("Command: ").split(" && ")
    for command in commands:
        if (result := gist(*command.split()[1:], "--json", status=None)).status:
            break
    if isinstance(CASES[case], str):
        assert (result.status, CASES[case] in result.err) == (2, True), result.err
        return
    assert result.status == 0, result.err
    setting = tomllib.loads((folder / "gist.toml").read_text())["items"]["id"]
    found = result.json["catalogue"] | result.json["signals"] | result.json | {"setting": setting}
    assert {name: found[name] for name in CASES[case]} == CASES[case]


def test_every_member_of_an_archive_and_every_file_of_a_folder_is_read_or_named(project, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    with zipfile.ZipFile(folder / "days.zip", "w") as archive:
        archive.writestr("march/a.csv", HEADER + LINES[0])
        archive.writestr("b.csv", HEADER + LINES[1] + "too,short\n")
        archive.writestr("README.md", "About")
    for name, text in {
        "c.csv": HEADER + "".join(LINES[2:]),
        "_late.csv": LOG,
        "_SUCCESS": "{}",
        "empty.csv": "",
    }.items():
        (folder / name).write_text(text)
    result = gist("preview", "-c", project(events={"path": "logs", "max_bad_share": 0.5}), "--json")
    assert (result.json["events_kept"], result.json["examples"]["malformed_row"]) == (4, "line 3 of b.csv")
    assert [name in result.err for name in ("_late.csv", "README.md", "_SUCCESS")] == [True, True, False]


def test_a_part_without_the_header_is_named_and_read_once_the_columns_are(project, tmp_path):
    (tmp_path / "xaa").write_text(HEADER + "".join(LINES[:2]))
    (tmp_path / "xab").write_text("".join(LINES[2:]))
    assert "xab shares no column with xaa" in refusal("preview", "-c", project(events={"path": "xa*"}))
    assert preview(project(events={"path": "xa*", "columns": HEADER.strip().split(",")})) == CLEAN


@pytest.mark.parametrize(
    "users",
    [
        pa.array([7.0, 7.0, 70.0, 2.0**52]),
        pa.array([Decimal(7), Decimal(7), Decimal(70), Decimal(10**25 + 1)], pa.decimal128(38, 10)),
        pa.array([b"caf\xc3\xa9", b"caf\xc3\xa9", b"\xff" * 16, b"\xfe" * 16]),
        pa.array([uuid.UUID(int=n).bytes for n in (1, 1, 2, 3)], pa.uuid()),
        pa.array(["12345678", "1.2345678E7", "1e5", "100000.00"]),
    ],
    ids=lambda users: str(users.type),
)
def test_ids_stay_themselves_in_any_type(project, rows, tmp_path, users):
    pq.write_table(pa.table(rows.drop(columns="user")).append_column("user", users), tmp_path / "log.parquet")
    assert preview(project(events={"path": "log.parquet"})) == CLEAN


@pytest.mark.parametrize(
    "users", [pa.array([2.0**25] * 4, pa.float32()), pa.array(["7.3E18", "1e+16", "9007199254740993.0", "<NA>"])]
)
def test_rounded_ids_are_no_users(project, rows, tmp_path, users):
    pq.write_table(pa.table(rows.drop(columns="user")).append_column("user", users), tmp_path / "log.parquet")
    assert "4 of the log's 4 rows cannot be read" in refusal("preview", "-c", project(events={"path": "log.parquet"}))


WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "parquet": lambda rows, path: rows.to_parquet(path, index=False),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_files_may_spell_a_column_differently_and_no_folder_replaces_it(project, rows, tmp_path, kind):
    (folder := tmp_path / "logs/when=2026-01-01").mkdir(parents=True)
    WRITERS[kind](rows[:2], folder / f"a.{kind}")
    WRITERS[kind](rows[2:].rename(columns={"rating": "Rating", "user": "_User"}), folder / f"b.{kind}")
    assert preview(config := project(events={"path": "logs"})) == CLEAN
    WRITERS[kind](rows.rename(columns={"rating": "stars"}), folder / f"c.{kind}")
    assert f"'rating', so it is empty in c.{kind}" in gist("preview", "-c", config).err


def test_a_header_in_another_order_than_the_configs_columns(project, rows):
    log = rows[["item", "user", "when", "rating"]].to_csv(index=False)
    assert preview(project(log, events={"columns": HEADER.strip().split(",")})) == CLEAN


def test_a_glob_passes_over_a_writers_drafts(project, tmp_path):
    (tmp_path / "logs/_temporary").mkdir(parents=True)
    for name in ("a.csv", "_temporary/b.csv"):
        (tmp_path / "logs" / name).write_text(LOG)
    assert preview(project(events={"path": "logs/**/*.csv"})) == CLEAN


def test_a_query_hides_no_broken_line(project, rows, tmp_path):
    (tmp_path / "log.jsonl").write_text(rows.to_json(orient="records", lines=True, date_format="iso") + '{"user":\n')
    config = project(events={"path": "log.jsonl", "query": "from source where user != 'bot'"})
    assert "1 lines of events.path are broken" in gist("preview", "-c", config).err


@pytest.mark.parametrize(
    ("spelling", "events", "words"),
    [("%y-%m-%d %H:%M", {}, "may open with the year"), ("BST %Y-%m-%d", {"time_format": "%Z %Y-%m-%d"}, "bad_time")],
)
def test_a_time_with_two_readings_is_refused(project, spelling, events, words):
    assert words in refusal("preview", "-c", project(with_times(lambda time: time.strftime(spelling)), events=events))


@pytest.mark.parametrize("keys", [3, 300])  # past 1,000 in all, DuckDB reads a map
def test_sparse_properties_whose_ids_change_type(project, rows, tmp_path, keys):
    records = json.loads(rows.assign(user=[5, "5", 7, "ann"]).to_json(orient="records", date_format="iso"))
    for row, record in enumerate(records):
        record["more"] = {"user": record.pop("user"), **{f"{row} {key}": 1 for key in range(keys)}}
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert preview(project(events={"path": "log.jsonl", "user": "more.user"})) == CLEAN


@pytest.mark.parametrize("time_format", [None, "%Y-%m-%d %H:%M:%S %Z"])
def test_the_configs_zone_says_what_an_abbreviation_means(project, time_format):
    log = with_times(lambda time: f"{time.tz_localize('UTC').tz_convert('Asia/Shanghai'):%Y-%m-%d %H:%M:%S %Z}")
    assert preview(project(log, events={"timezone": "Asia/Shanghai", "time_format": time_format})) == CLEAN


@pytest.mark.parametrize(
    ("first_row", "last_rows", "text", "count"),
    [
        ("0\tPlain", '4\t"Said ""hi""\nand left"\n', "Plain", 304),
        ('0\t"Rye"', '4\t"Bikes\n5\tBoats\n6\tSize 12"\n', '"Rye"', 306),
        ('0\t"A \\"good\\" one"', "", 'A "good" one', 303),
    ],
)
def test_the_whole_file_says_how_it_quotes(project, first_row, last_rows, text, count):
    fillers = "".join(f"x{n}\tFiller\n" for n in range(300))
    items = f"item\tcaption\n{first_row}\n1\tCats\n2\tCafé\n{fillers}{last_rows}"
    result = gist("preview", "-c", project(LOG, items), "--json").json
    assert (result["example_text"], result["catalogue"]["items"], result["catalogue"]["malformed_rows"]) == (
        text,
        count,
        0,
    )


def test_rows_between_two_stray_quotation_marks_are_pointed_out(project):
    log = HEADER.replace("\n", ",search\n") + 'a,1,2026-03-01,5,"best\nb,1,2026-03-01,5,tv 55"\n'
    warnings = gist("preview", "-c", project(log, ITEMS + 'x,"Bikes\ny,Size 12"\n')).err
    assert [place in warnings for place in ("log.csv, a field on line 2", "items.csv, a field on line 5")] == [
        True,
        True,
    ]
    assert (
        "whole rows" not in gist("preview", "-c", project(LOG, ITEMS + '4,"Won,\nyes, won\n1,000 times,"\n5,A\n')).err
    )


def test_a_path_in_a_query_starts_beside_the_config(project, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for name in ("bots.csv", "bots"):
        (tmp_path / name).write_text("user\nbot\n")
        (elsewhere / name).write_text("user\nann\n")
    monkeypatch.chdir(elsewhere)
    for bots in ("'bots.csv'", "read_csv(['bots.csv'])", '"bots.csv"', "range(1), 'bots.csv'", "read_csv('bots')"):
        query = f"from source where user not in (select user from {bots}) and user is distinct from 'a.csv'"
        assert preview(project(LOG + "bot,1,2026-03-01,5\n", events={"query": query})) == CLEAN


def test_a_long_text_in_a_query_is_no_file(project):
    query = f"from source where user != trim(both ' ' from '{'a' * 300}')"
    assert preview(project(LOG, events={"query": query})) == CLEAN


@pytest.mark.parametrize("heading", ["Unique ID", "Code"])
def test_a_taxonomy_whose_parents_are_ids(tmp_path, heading):
    (path := tmp_path / "taxonomy.tsv").write_text(
        f"{heading}\tParent\tName\n150\t\tFood\n151\t150.0\tBaking\nA1\t151\tRye\n"
    )
    found = [(category.id, category.name, category.parent) for category in read_taxonomy(str(path)).categories]
    assert found == [(150, "Food", ""), (151, "Baking", "Food"), (152, "Rye", "Food > Baking")]
