"""Removes a release that was never given out, so that later ones are no longer audited together with it.

Its record stays, marked as withdrawn. That keeps its version taken and its charge known, and later versions that
kept its categories or were audited with it can still be restored.
"""

import datetime
import ipaddress
import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from gist_data.errors import GistError, suggest
from gist_data.evaluation.stored.runs import read_run
from gist_data.project.folders import Project
from gist_data.project.ledger import Ledger
from gist_data.project.records import Record, mark_as_withdrawn, read_record, standing_records
from gist_data.release.verify import CHECKSUMS
from gist_data.storage.files import file_digest

_FILES_NAMED = 5


@dataclass(frozen=True)
class Withdrawal:
    version: str
    was_already_withdrawn: bool
    results: Path | None  # where its results now are, if it had any
    total_epsilon: float | None  # under a guarantee, what the project has spent, with this version's charge


def withdraw_version(project: Project, version: str, *, force: bool = False) -> Withdrawal:
    """The mark comes last. So after a crash the audit still counts the release, and running again finishes the work."""
    folder, results = project.release_folder(version), project.results_folder(version)
    with project.lock(may_wait=False):
        record = _record_of(project, version)
        _require_only_its_own_files(folder, record)
        if not force:
            _require_not_sent(project, record)
        # Opening the ledger restores any charge that only the release still shows.
        total_epsilon = Ledger(project).spending.epsilon() if record.has_guarantee else None

        _delete(folder)
        kept_results = project.record_folder(version) / "results"
        _move(results, kept_results)  # they hold the histories too, and replies that were paid for
        if not record.withdrawn_at:
            mark_as_withdrawn(project, version, datetime.datetime.now(datetime.UTC))
    return Withdrawal(
        version, bool(record.withdrawn_at), kept_results if kept_results.exists() else None, total_epsilon
    )


def _record_of(project: Project, version: str) -> Record:
    if record := read_record(project, version):
        return record
    if project.release_folder(version).exists():
        raise GistError(
            f"This project has no record of {version}, so it cannot tell that it built it, and removes nothing. "
            f"Restore {project.records} from a backup, or build {version} again."
        )
    versions = [record.version for record in reversed(standing_records(project))]
    choices = suggest(version, versions) if versions else "It has no release."
    raise GistError(f"{project.config.name} has no version {version}. {choices}")


def _require_only_its_own_files(folder: Path, record: Record) -> None:
    if folder.is_symlink():
        raise GistError(
            f"{folder} is a link to {folder.readlink()}, where others may have read it. If nobody has, remove both "
            "yourself, and withdraw it again."
        )

    def is_foreign(path: Path) -> bool:
        name = path.relative_to(folder).as_posix()
        if path.is_symlink():
            return True
        if path.is_dir() or name == CHECKSUMS:
            return False
        return name not in record.checksums or file_digest(path) != record.checksums[name]

    if foreign := sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if is_foreign(path)):
        raise GistError(
            f"{folder} holds files that its build did not write ({', '.join(foreign[:_FILES_NAMED])}), so nothing is "
            "removed. If it was never given out, move them away and withdraw it again."
        )


def _require_not_sent(project: Project, record: Record) -> None:
    """Looks for a model or a judge on another machine, in the version's results and where `evaluate` puts its own."""
    version, hosts = record.version, set()
    folders = (project.results_folder(version), project.results.parent)
    for path in (
        path for folder in folders for kind in ("runs", "unfinished") for path in folder.glob(f"{kind}/*.json")
    ):
        run = read_run(path)
        if run.board["data"] == record.title:
            urls = filter(None, (run.sent.get("url"), run.judge_sent.get("url")))
            hosts |= {urlsplit(url).hostname or url for url in urls}
    if others := sorted(host for host in hosts if not _is_this_machine(host)):
        raise GistError(
            f"The histories of {version} were sent to {', '.join(others)} to be scored, so it may count as given out. "
            "If only your own team can read what was sent there, withdraw it with --force."
        )


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _delete(folder: Path) -> None:
    """It is renamed first, so that a crash never leaves half of a release under its version."""
    hidden = folder.with_name(f".{folder.name}.withdrawn")
    if hidden.exists():
        shutil.rmtree(hidden)
    if folder.exists():
        shutil.rmtree(folder.rename(hidden))


def _move(folder: Path, target: Path) -> None:
    """It works between disks, and can be repeated after a crash."""
    if not folder.exists():
        return
    shutil.copytree(folder, target, dirs_exist_ok=True)
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)
