"""Opens a published release."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gist_data.errors import CheckFailedError, GistError
from gist_data.release.labels import LabelOrigin
from gist_data.release.manifest import Manifest, read_manifest
from gist_data.release.verify import CHECKSUMS, content_id, stated_checksums, verify
from gist_data.storage.files import csv_cell, read_json

SPLITS = ("train", "validation", "test")
EVENT_COLUMNS = ("user_id", "object_id", "object_text", "interaction_type", "interaction_time")
_ALWAYS_READ = (
    *("manifest.json", "taxonomy.csv"),
    *(f"data/{split}.parquet" for split in SPLITS),
    *(f"labels/{name}.parquet" for name in ("histories", "items", "oracle")),
)
_NEXT_WINDOW_FILES = ("labels/future_oracle.parquet", *(f"future/{split}.parquet" for split in SPLITS))


@dataclass(frozen=True)
class Release:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Release":
        """Refuses a release that was changed. Extra files, such as a hub's own, do no harm."""
        result = verify(folder)
        if result.changed or result.missing:
            raise CheckFailedError(
                f"{folder} is not as it was published ({'; '.join(result.problems[:5])}). Restore it."
            )
        listed = stated_checksums(folder)
        if "manifest.json" in listed and "blind_copy_of" in read_manifest(folder):
            raise GistError(
                f"{folder} is a blind copy, which has no labels to score against. Send your answers to whoever holds "
                "the release: its README.md says how."
            )
        required = [*_ALWAYS_READ, *(name for name in _NEXT_WINDOW_FILES if name in result.extra)]
        unlisted = [name for name in required if name not in listed]
        if unlisted:
            raise CheckFailedError(
                f"{folder} is not as it was published: its {CHECKSUMS} does not list {unlisted[0]}. Restore it."
            )
        return cls(folder, read_manifest(folder))

    @property
    def title(self) -> str:
        title = f"{self.manifest['name']} {self.manifest['version']}"
        return f"{title}, real users" if "real" in self.manifest else title

    @property
    def content_id(self) -> str:
        return content_id(stated_checksums(self.folder))

    @property
    def has_future(self) -> bool:
        return bool(self.manifest["settings"]["window"]["next"])

    @property
    def protocol(self) -> str:
        """The protocol by which the release is scored, unless another is asked for."""
        return self.manifest["protocol"]

    @property
    def label_origin(self) -> LabelOrigin | None:
        labels = self.manifest["labels"]
        return LabelOrigin(**labels) if labels else None

    def events(self, *, future: bool = False) -> pa.Table:
        """Returns the events of all splits. Text columns are dictionary-encoded, so that a text is held once."""
        paths = [self.folder / ("future" if future else "data") / f"{split}.parquet" for split in SPLITS]
        return pa.concat_tables(pq.read_table(path, read_dictionary=EVENT_COLUMNS[:4]) for path in paths)

    def labels(self, name: str) -> pd.DataFrame:
        return pq.read_table(self.folder / "labels" / f"{name}.parquet").to_pandas()

    def oracle(self, *, future: bool = False) -> dict[str, frozenset[int]]:
        """Returns the category ids of each history that has an interest."""
        by_history = self.labels("future_oracle" if future else "oracle").groupby("user_id")["category_id"]
        return {user: frozenset(rows.tolist()) for user, rows in by_history}

    def taxonomy(self) -> pd.DataFrame:
        table = pd.read_csv(self.folder / "taxonomy.csv", dtype=str, keep_default_na=False).map(csv_cell)
        return table.astype({"category_id": "int64"})

    def audit(self) -> dict[str, Any]:
        return read_json(self.folder / "audit.json")
