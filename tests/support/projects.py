"""Small projects on disk."""

import json
import tomllib
from unittest import mock

import duckdb

from gist_data.audit.expectations import Validator
from gist_data.pipeline.build import open_build
from gist_data.pipeline.publishing.publish import publish
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.release.read import Release
from gist_data.release.verify import stated_checksums
from tests.support.commands import gist

NO_COLUMN = {"category": None, "parent": None}  # of [items]: labels from another source than the platform's
KEY = "a key for the tests, and for nothing else"


def write_config(path, settings, **changes):
    """A change to a section is merged into it. None removes a setting."""
    merged = dict(settings)
    for name, change in changes.items():
        merged[name] = merged.get(name, {}) | change if isinstance(change, dict) else change
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"{name} = {_toml(value)}\n" for name, value in merged.items() if value is not None]
    path.write_text("".join(lines), encoding="utf-8")
    return path


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {_toml(inner)}" for name, inner in value.items() if inner is not None) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


def settings_of(platform):
    """The platform's config for one window, to be used from any folder."""
    folder = platform.config_path.parent
    settings = tomllib.loads(platform.config_path.read_text())
    settings["events"]["path"] = folder / "logs"
    settings["items"]["path"] = folder / "captions.jsonl"
    settings["window"]["next"] = False
    settings["items"]["min_viewers"] = 0  # so few users would leave few of the videos
    settings["cohorts"] = {"total_histories": 60}
    return settings


def build(config, version="1.0.0", *options):
    """The release's folder. With no options it skips the command, Dagster and the Data Docs: half of a small build."""
    if not options:
        with (
            mock.patch.object(Validator, "write_data_docs"),
            open_build(Project.open(config), Request(version)) as opened,
        ):
            return publish(opened).folder
    return build_by_command(config, version, *options)


def build_by_command(config, version="1.0.0", *options):
    summary = gist("build", "-c", config, "--version", version, "--json", *options).json
    return config.parent / summary["release"]


def data_and_labels(release):
    sums = stated_checksums(release)
    return {name: value for name, value in sums.items() if name.endswith((".parquet", ".csv"))}


def released_items(release):
    opened = Release.open(release)
    items = opened.events().to_pandas()[["object_id", "object_text"]].astype(str).drop_duplicates()
    return items.merge(opened.labels("items")).merge(opened.taxonomy())


def warehouse_of(config):
    [path] = config.parent.glob(".gist/work/*/warehouse.duckdb")
    return duckdb.connect(path)
