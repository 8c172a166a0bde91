"""Writes a release as GISTBench's own evaluator reads it."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gist_data.display.pages import render
from gist_data.evidence import UNASSIGNED
from gist_data.release.read import EVENT_COLUMNS, Release
from gist_data.storage.files import csv_text, write_json, write_text

EXPORT_FORMAT = 2  # format 1 had no origin in its oracle, and the release's own category ids
ORIGIN = "gist_data"
ID_OFFSET = 1_000  # its evaluator would take an id up to 325 for a category of its own
_ROWS_PER_BATCH = 100_000


def export(release: Release, folder: Path, *, split: str) -> list[Path]:
    """Returns the paths written. The data's file name is none of those that switch the reference evaluator's rules."""
    histories = release.labels("histories")
    users = histories["user_id"] if split == "all" else histories.loc[histories["split"] == split, "user_id"]
    events = release.events()
    events = events.filter(pc.is_in(events["user_id"], pa.array(users.tolist(), pa.string())))
    events_path = folder / "histories.csv"
    oracle_path = folder / "oracle.json"
    taxonomy_path = folder / "taxonomy.csv"
    script_path = folder / "run_gistbench.py"
    folder.mkdir(parents=True, exist_ok=True)
    _write_events(events, events_path)

    oracle = release.oracle()
    first_events = events.select(["user_id", "object_id"]).to_pandas().drop_duplicates("user_id").astype(str)
    taxonomy = release.taxonomy().query(f"category_id != {UNASSIGNED}")[["category_id", "category_name"]]
    origin = {
        "format_version": EXPORT_FORMAT,
        "release": release.title,
        "id_offset": ID_OFFSET,
        "category_ids": dict(zip(taxonomy["category_name"], taxonomy["category_id"].tolist(), strict=True)),
        # User ids recur in every release, so each history's first item tells which release they belong to.
        "first_items": dict(first_events.to_numpy()),
    }
    shifted = {user: [ID_OFFSET + category_id for category_id in sorted(oracle.get(user, ()))] for user in users}
    write_json(oracle_path, {"oracle": shifted, ORIGIN: origin})
    taxonomy["category_id"] += ID_OFFSET
    write_text(taxonomy_path, csv_text(list(taxonomy), taxonomy.itertuples(index=False)))
    write_text(script_path, render("run_gistbench.txt"))
    return [events_path, oracle_path, taxonomy_path, script_path]


def _write_events(events: pa.Table, path: Path) -> None:
    draft = path.with_name(f".{path.name}.tmp")
    with pyarrow.csv.CSVWriter(draft, pa.schema((name, pa.string()) for name in EVENT_COLUMNS)) as writer:
        for batch in events.to_batches(_ROWS_PER_BATCH):
            user, item, text, signal = (column.cast(pa.string()) for column in batch.columns[:4])
            text = pc.replace_substring_regex(
                text, r"^( *[=+\-@\t\r])", r"'\1"
            )  # so that no spreadsheet runs a formula
            time = pc.strftime(batch["interaction_time"].cast(pa.timestamp("s", tz="UTC")), "%Y-%m-%dT%H:%M:%S")
            writer.write_batch(pa.record_batch([user, item, text, signal, time], names=EVENT_COLUMNS))
    draft.replace(path)
