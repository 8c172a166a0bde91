"""A release is scored with the very embedding model that built it."""

import json
import shutil
from pathlib import Path
from unittest import mock

import pytest
from huggingface_hub import constants

from gist_data.config import DEFAULT_EMBEDDING_MODEL
from gist_data.release.verify import write_checksums
from gist_data.text.models import find_model
from tests.support.commands import ROOT, gist


@pytest.fixture
def release():
    """The stored sample has few items, and each test embeds them all again under another model's name."""
    return ROOT / "tests/fixtures/v2/guarantee/releases/tiny/1.0.0"


def built_with(release, folder, **model):
    copy = shutil.copytree(release, folder)
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["models"]["embedding"] |= model
    (copy / "manifest.json").write_text(json.dumps(manifest))
    write_checksums(copy)
    return copy


def evaluate(release, results):
    return gist("evaluate", release, "--model", "baseline/random", "-n", 2, "--results", results, "--json")


def test_a_local_folder_is_found_again(release, tmp_path):
    folder = shutil.copytree(find_model(DEFAULT_EMBEDDING_MODEL).folder, tmp_path / "models" / "ours")
    model = find_model(str(folder))  # as its build did
    copy = built_with(release, tmp_path / "elsewhere" / "release", name=model.name, revision=model.revision)
    assert evaluate(copy, tmp_path / "r").json["settings"]["judge"] == f"embedding (ours@{model.revision[:7]})"


def test_the_manifests_revision_is_used_and_a_lost_one_is_said(release, tmp_path):
    current = find_model(DEFAULT_EMBEDDING_MODEL).folder
    hub, older = tmp_path / "hub", "a" * 40
    snapshots = hub / current.parents[1].name / "snapshots"
    shutil.copytree(current.parents[1] / "refs", snapshots.with_name("refs"))
    for revision in (older, current.name):
        shutil.copytree(current, snapshots / revision, copy_function=lambda old, new: Path(new).symlink_to(old))
    with mock.patch.multiple(constants, HF_HUB_CACHE=str(hub), HF_HUB_OFFLINE=True):
        found = evaluate(built_with(release, tmp_path / "found", revision=older), tmp_path / "r")
        lost = evaluate(built_with(release, tmp_path / "lost", revision="b" * 40), tmp_path / "r")
    find_model.cache_clear()
    assert "@aaaaaaa" in found.json["settings"]["judge"]
    assert "at bbbbbbb, which cannot be found" in lost.err
