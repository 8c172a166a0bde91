"""`withdraw` deletes nothing that is not the release's, survives a crash, and frees no budget."""

import datetime
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from gist_data.pipeline.build import open_build
from gist_data.pipeline.monthly import due_requests
from gist_data.project import withdrawal
from gist_data.project.folders import Project
from gist_data.project.ledger import Ledger
from gist_data.project.records import read_record
from gist_data.project.request import Request
from gist_data.release.verify import checksums, verify
from tests.support.commands import ROOT, gist, refusal


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The stored sample, whose version 1.0.0 has a guarantee and results."""
    monkeypatch.delenv("GIST_DATA_KEY")
    folder = shutil.copytree(ROOT / "tests/fixtures/v2/guarantee", tmp_path / "project")
    (folder / "private").rename(folder / ".gist")
    results = (folder / "results").rename(tmp_path / "results")
    opened = Project.open(folder / "gist.toml")
    shutil.copytree(results, opened.results_folder("1.0.0"))
    return opened


def command(project, version="1.0.0"):
    return "withdraw", version, "-c", project.config_path


def is_audited_with_later_releases(project):
    with open_build(project, Request("2.0.0", datetime.date(2026, 3, 1))) as build:
        return "tiny 1.0.0" in build.earlier_records()


def test_it_leaves_the_audit_but_keeps_its_charge_its_version_and_its_results(project):
    spent, results = Ledger(project).spending, checksums(project.results_folder("1.0.0"))
    assert is_audited_with_later_releases(project)
    withdrawn = gist(*command(project), "--json").json
    assert (list(project.releases.iterdir()), list(project.results.iterdir())) == ([], [])
    assert checksums(Path(withdrawn["results"])) == results
    assert not is_audited_with_later_releases(project)

    (project.private / "ledger.json").unlink()
    shutil.rmtree(project.private / "fits")
    assert Ledger(project).spending == spent
    assert withdrawn["total_epsilon"] == spent.epsilon() > 0
    for again in ("build", "rescore"):
        assert "was withdrawn" in refusal(again, "-c", project.config_path, "--version", "1.0.0")
    assert "was already withdrawn" in gist(*command(project)).out


def test_the_schedule_builds_its_window_again_under_another_version(project):
    project.record_folder("1.0.0").rename(project.record_folder("2026.4.0"))
    project.release_folder("1.0.0").rename(project.release_folder("2026.4.0"))
    path = project.record_folder("2026.4.0") / "record.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": "2026.4.0"}))
    gist(*command(project, "2026.4.0"))
    assert due_requests(project, datetime.date(2026, 4, 2)) == [Request("2026.4.1")]


def with_a_file(name):
    def add(project):
        path = project.release_folder("1.0.0") / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("my own")

    return add


def as_a_link(project):
    folder = project.release_folder("1.0.0")
    folder.symlink_to(folder.rename(project.config_path.with_name("shared")))


def sent_elsewhere(project):
    path = next(project.results_folder("1.0.0").glob("runs/*.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"sent": {"url": "https://models.example/v1"}}))


def sent_by_evaluate(project):
    sent_elsewhere(project)
    (project.results_folder("1.0.0") / "runs").rename(project.config_path.with_name("results") / "runs")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (with_a_file("notes.txt"), "did not write (notes.txt)"),
        (with_a_file("README.md"), "did not write (README.md)"),
        (with_a_file(".git/config"), "did not write (.git/config)"),
        (as_a_link, "is a link"),
        (sent_elsewhere, "were sent to models.example"),
        (sent_by_evaluate, "were sent to models.example"),
        (lambda project: shutil.rmtree(project.records), "no record of 1.0.0"),
    ],
)
def test_what_is_unsafe_is_refused_and_nothing_is_removed(project, change, words):
    change(project)
    before = checksums(project.release_folder("1.0.0"))
    assert words in refusal(*command(project))
    assert checksums(project.release_folder("1.0.0")) == before
    assert gist(*command(project), "--force", status=None).status == (0 if "were sent" in words else 2)


def test_a_wrong_version_or_a_running_build_is_refused(project):
    assert "Did you mean '1.0.0'" in refusal(*command(project, "1.0.1"))
    assert "is no version" in refusal(*command(project, "../tiny/1.0.0"))
    with FileLock(project.private / "lock"):
        assert "A build is running" in refusal(*command(project))
    assert not verify(project.release_folder("1.0.0")).problems


@pytest.mark.parametrize("steps", range(4))
def test_after_a_crash_the_audit_still_counts_it_and_running_again_finishes(project, monkeypatch, steps):
    results, remaining = checksums(project.results_folder("1.0.0")), iter(range(steps))

    def crashing(function):
        def call(*arguments, **options):
            if next(remaining, None) is None:
                if function is real_rmtree:  # halfway
                    next(path for path in Path(arguments[0]).rglob("*") if path.is_file()).unlink()
                raise OSError("The power failed")
            return function(*arguments, **options)

        return call

    real_rmtree = shutil.rmtree
    with monkeypatch.context() as patch:
        stand_in = SimpleNamespace(rmtree=crashing(shutil.rmtree), copytree=crashing(shutil.copytree))
        patch.setattr(withdrawal, "shutil", stand_in)
        patch.setattr(withdrawal, "mark_as_withdrawn", crashing(withdrawal.mark_as_withdrawn))
        assert "The power failed" in refusal(*command(project))
    assert not project.release_folder("1.0.0").exists()
    assert not read_record(project, "1.0.0").withdrawn_at

    assert checksums(Path(gist(*command(project), "--json").json["results"])) == results
    assert (list(project.releases.iterdir()), list(project.results.iterdir())) == ([], [])


def test_the_stored_record_of_a_withdrawn_version_opens(project):
    shutil.copy(ROOT / "tests/fixtures/v3/withdrawn_record.json", project.record_folder("1.0.0") / "record.json")
    assert "was withdrawn" in refusal("build", "-c", project.config_path, "--version", "1.0.0")
