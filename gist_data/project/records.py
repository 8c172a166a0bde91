"""Private build records, which tie each version to its inputs. They never go into a release."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, PositiveFloat

from gist_data.errors import GistError
from gist_data.project.folders import Project
from gist_data.release.diff import changes
from gist_data.release.read import Release
from gist_data.release.verify import content_id
from gist_data.storage.files import read_json, read_versioned, write_json
from gist_data.version import __version__

RECORD_FORMAT = 2
RECORD_FILE, TWIN_FOLDER = "record.json", "twin"
PRIVATE_AUDIT, PRIVATE_REPORT = "private_audit.json", "private_report.html"  # under a guarantee
ATTACK_SCORES = "attack_scores.parquet"  # by keyed number, so that later releases can be attacked together with this
PREVIOUS = "previous"


class Record(BaseModel):
    format_version: int = RECORD_FORMAT
    name: str
    version: str
    built_at: datetime.datetime
    fingerprint: str
    key_id: str
    config: dict[str, Any]
    inputs: dict[str, str]  # SHA-256, by setting and file
    libraries: dict[str, str]
    window_start: datetime.date | None
    span: tuple[int, int]  # microseconds, from the first window's start to the last one's end
    kept_taxonomy: str | None  # the version that it came from
    taxonomy_id: str
    members: list[int]  # the lowest keyed numbers outside the control, enough to notice shared users
    checksums: dict[str, str]
    shares_users_with: list[str] = []  # the earlier releases that its card lists
    snapshots: dict[str, str] = {}  # of Delta and Iceberg tables, by their name in RAW_FILES
    read_only_its_window: bool = False
    opt_outs: dict[str, int] | None = None  # how many ids were `listed`, and how many `matched`
    charges: dict[str, PositiveFloat] = {}  # under a guarantee, the ledger as it stood
    total_delta: float = 1.0  # and the δ at which its total is stated
    withdrawn_at: datetime.datetime | None = None

    @property
    def has_guarantee(self) -> bool:
        return bool(self.charges)

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"

    def stood_at(self, time: datetime.datetime) -> bool:
        """Says whether the release had been built by then, and not yet withdrawn."""
        return self.built_at < time and not (self.withdrawn_at and self.withdrawn_at < time)

    def differences(self, other: "Record") -> list[str]:
        """Lists what went into one build and not into the other."""
        found = [f"the input {name}" for name in changes(self.inputs, other.inputs)]
        found += [f"the setting {name}" for name in changes(self.config, other.config)]
        if self.key_id != other.key_id:
            found.append("the key")
        if self.window_start != other.window_start:
            found.append("the window")
        found += [
            f"{name} ({old} then, {new} now)" for name, (old, new) in changes(self.libraries, other.libraries).items()
        ]
        return found or ["the cached embeddings, a model's replies or gist-data's own code"]

    def shares_users(self, key_id: str, members: Iterable[int]) -> bool:
        """Under another key users cannot be matched, so they are taken to be the same."""
        return self.key_id != key_id or not set(self.members).isdisjoint(members)


@dataclass(frozen=True)
class AttackScores:
    """What the attacks made of one release."""

    canary: str
    by_user: pd.DataFrame  # a column for each attack, indexed by keyed number


def read_attack_scores(path: Path) -> AttackScores:
    try:
        scores = pd.read_parquet(path).set_index("user_key")
        return AttackScores(scores.pop("canary").iloc[0], scores)
    except (LookupError, OSError, ValueError):
        raise GistError(f"{path} is damaged. Restore it from a backup.") from None


def read_record(project: Project, version: str) -> Record | None:
    path = project.record_folder(version) / RECORD_FILE
    return _read(path) if path.exists() else None


def all_records(project: Project, *, of_every_name: bool = False) -> list[Record]:
    """Reads the project's records, oldest first, with those of withdrawn versions."""
    if of_every_name:
        paths = project.records.parent.glob(f"*/[!.]*/{RECORD_FILE}")
    else:
        paths = project.records.glob(f"[!.]*/{RECORD_FILE}")
    return sorted(map(_read, paths), key=lambda record: record.built_at)


def standing_records(project: Project, *, of_every_name: bool = False) -> list[Record]:
    return [record for record in all_records(project, of_every_name=of_every_name) if not record.withdrawn_at]


def mark_as_withdrawn(project: Project, version: str, time: datetime.datetime) -> None:
    """The rest of the file stays as it is, in whatever format."""
    path = project.record_folder(version) / RECORD_FILE
    write_json(path, read_json(path) | {"withdrawn_at": time.isoformat()}, indent=None)


def require_same_generator(record: Record) -> None:
    generator = record.libraries["gist-data"]
    if generator != __version__:
        raise GistError(
            f"Version {record.version} was published by gist-data {generator}, which drew other histories than "
            f"{__version__} does. Restore it from a copy or with that gist-data, or choose a new --version."
        )


def twin_of(project: Project, release: Release) -> Release:
    record = read_record(project, release.manifest["version"])
    if record is None or content_id(record.checksums) != release.content_id:
        raise GistError(
            f"The project at {project.config_path} did not build {release.title}. "
            "Name the one that did, or leave out -c."
        )
    return Release.open(project.record_folder(record.version) / TWIN_FOLDER)


def _read(path: Path) -> Record:
    document = read_versioned(path, newest=RECORD_FORMAT)
    try:
        if document["format_version"] == 1 and document.get("charges"):
            document["total_delta"] = document["config"]["privacy"]["delta"]
        return Record.model_validate(document)
    except (LookupError, TypeError, ValueError):
        raise GistError(f"The record {path} is damaged. Restore it from a backup.") from None
