"""Writes real histories in a release's layout, so that any task can ask about them. It lasts for one evaluation."""

import dataclasses
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import split_histories
from gist_data.evidence import SIGNALS
from gist_data.real_users.control import Control
from gist_data.release.manifest import RealOrigin
from gist_data.release.read import EVENT_COLUMNS, SPLITS, Release
from gist_data.release.verify import write_checksums
from gist_data.storage.files import write_json

_PREFIX = ".histories-"
_OTHER_SEGMENT = "other"


@contextmanager
def passing_folder(private: Path) -> Iterator[Path]:
    """Yields a folder that is removed afterwards. Those that a killed run left are removed first."""
    for lock_file in private.glob(f"{_PREFIX}*.lock"):
        with suppress(Timeout), FileLock(lock_file, timeout=0):
            _remove(lock_file)
    lock_file = private / f"{_PREFIX}{uuid.uuid4().hex}.lock"
    with FileLock(lock_file):
        try:
            lock_file.with_suffix("").mkdir()
            yield lock_file.with_suffix("")
        finally:
            _remove(lock_file)


def _remove(lock_file: Path) -> None:
    shutil.rmtree(lock_file.with_suffix(""), ignore_errors=True)
    lock_file.unlink(missing_ok=True)


def write_private_release(
    folder: Path, control: Control, items: pd.DataFrame, release: Release, benchmark: Benchmark
) -> None:
    """The control is the test split. Members, from whom only baselines learn, are the train split.

    `items` has `item_id`, `item_text`, `category_id` and `domain` by item key. Events of other items are left out.
    """
    events = control.events[control.events["item_key"].isin(items.index)]
    users = control.users[control.users["user_key"].isin(events.loc[events["period"] == 0, "user_key"])]
    if not users["is_control"].any():
        raise GistError("No control user has an item with a sure label. Use --protocol judged, which needs no labels.")
    users = users.assign(split=np.where(users["is_control"], "test", "train"))
    events = events.merge(users[["user_key", "user_id", "split"]])
    items = items[items.index.isin(events["item_key"])].sort_index()
    events["item"] = items.index.get_indexer(events["item_key"])

    labelled = dataclasses.replace(benchmark, item_categories=items["category_id"].to_numpy())
    windows = [("data", "oracle"), ("future", "future_oracle")][: 1 + release.has_future]
    for period, (events_folder, oracle_name) in enumerate(windows):
        in_window = events[events["period"] == period]
        for split in SPLITS:
            table = _events(in_window[in_window["split"] == split], items, has_times=benchmark.has_times)
            _write(table, folder / events_folder / f"{split}.parquet")
        _write(_oracle(in_window[in_window["split"] == "test"], labelled), folder / "labels" / f"{oracle_name}.parquet")
    labels = items[["item_id", "category_id", "domain"]].dropna(axis="columns", how="all")
    _write(labels.rename(columns={"item_id": "object_id"}), folder / "labels" / "items.parquet")
    _write(_histories(users, release), folder / "labels" / "histories.parquet")
    shutil.copyfile(release.folder / "taxonomy.csv", folder / "taxonomy.csv")
    origin = RealOrigin(release_id=benchmark.id, categories=benchmark.used_category_names, signals=benchmark.signals)
    label_origin = release.manifest["labels"] and release.manifest["labels"] | {"sure_share": None}  # the release's
    write_json(folder / "manifest.json", {**release.manifest, "labels": label_origin, "real": origin})
    write_checksums(folder)


def _events(events: pd.DataFrame, items: pd.DataFrame, *, has_times: bool) -> pa.Table:
    """In a log with no times, `time_us` only holds the order."""
    rows = events["item"].to_numpy()
    columns = [
        pa.array(events["user_id"], pa.string()),
        *(pa.array(items[name].tolist(), pa.string()).take(rows) for name in ("item_id", "item_text")),
        pa.array(SIGNALS).take(events["signal"].to_numpy()),
        pa.array(events["time_us"].to_numpy(), pa.timestamp("us", tz="UTC"), mask=np.full(len(rows), not has_times)),
    ]
    return pa.table(columns, names=EVENT_COLUMNS)


def _oracle(events: pd.DataFrame, labelled: Benchmark) -> pd.DataFrame:
    items, signals, times = (events[name].to_numpy() for name in ("item", "signal", "time_us"))
    histories = split_histories(events["user_id"], items, signals, times, labelled.catalogue)
    rows = [(user, category) for user in histories for category in sorted(labelled.interests_of(histories[user]))]
    return pd.DataFrame(rows, columns=["user_id", "category_id"])


def _histories(users: pd.DataFrame, release: Release) -> pd.DataFrame:
    """Each user is a cohort of their own, and the segments are the release's."""
    histories = users[["user_id", "split"]].assign(cohort_id=users["user_id"])
    if names := {name.casefold(): name for name in release.manifest["counts"].get("segments", ())}:
        histories["segment"] = users["segment"].astype("string").str.casefold().map(names).fillna(_OTHER_SEGMENT)
    return histories


def _write(table: pa.Table | pd.DataFrame, path: Path) -> None:
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path)
