"""Publishes a build as a version: only after its checks, and never with other contents than that version had."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.pipeline.build import Build
from gist_data.pipeline.checks.gates import require_all
from gist_data.pipeline.publishing.files import write_data, write_pages
from gist_data.pipeline.publishing.manifest import manifest_of
from gist_data.pipeline.publishing.record import draft_record, record_of
from gist_data.pipeline.stages import AUDITS
from gist_data.project.records import Record, require_same_generator, standing_records
from gist_data.release.publish import move_into_place, new_draft, published_checksums
from gist_data.release.read import Release
from gist_data.release.verify import checksums, content_id, write_checksums
from gist_data.storage.files import digest

_DIFFERENCES_NAMED = 8


@dataclass(frozen=True)
class Published:
    folder: Path
    is_new: bool


def publish(build: Build) -> Published:
    version = build.request.version
    if not version:
        raise GistError("A release needs a version. Choose a partition, such as 1.0.0.")
    folder = build.project.release_folder(version)
    published = published_checksums(folder)
    if build.record:
        require_same_generator(build.record)
    if is_up_to_date(build, published):
        return Published(folder, is_new=False)

    require_all(build)
    draft, record = _write_draft(build, version, folder)
    earlier_checksums = published or (build.record.checksums if build.record else None)
    if earlier_checksums and earlier_checksums != record.checksums:
        shutil.rmtree(draft.folder)
        raise _already_taken(build, record, folder)

    build.raw_inputs.require_unchanged("excluded_users")  # someone may have opted out since it was read
    new_record = None if build.record else draft_record(build, record, draft)
    if published:
        shutil.rmtree(draft.folder)
    else:
        _warn_of_shared_users(record)
        move_into_place(draft.folder, folder)
    if new_record:  # after the release, so that a crash never leaves a version taken that nobody saw
        move_into_place(new_record, build.project.record_folder(version))
    return Published(folder, is_new=not published)


def is_up_to_date(build: Build, published: dict[str, str] | None) -> bool:
    """Whether the version's folder holds what its record says, and was made from what the build has now."""
    record = build.record
    if record is None or record.checksums != published:
        return False
    return record.fingerprint == _fingerprint(build, record.version)


def _fingerprint(build: Build, version: str) -> str:
    return digest([build.ensure(audit) for audit in AUDITS], manifest_of(build, version))


def _write_draft(build: Build, version: str, folder: Path) -> tuple[Release, Record]:
    fingerprint, manifest = _fingerprint(build, version), manifest_of(build, version)
    say("release: Writing the data, the card and the report")
    draft = Release(new_draft(folder, build.project.work), manifest)
    write_data(build, draft, events="history_events", oracle="oracle")
    related = build.record.shares_users_with if build.record else _related_releases(build, draft)
    write_pages(build, draft, related)
    record = record_of(
        build, manifest, fingerprint=fingerprint, related=related, checksums=write_checksums(draft.folder)
    )
    return draft, record


def _related_releases(build: Build, draft: Release) -> list[str]:
    """The project's other releases that weaken this one, in any window. The same histories again do not."""
    content = content_id(checksums(draft.folder))
    records = standing_records(build.project, of_every_name=True)
    others = [record for record in records if content_id(record.checksums) != content]
    return [record.title for record in build.protection.weakened_by(others)]


def _already_taken(build: Build, record: Record, folder: Path) -> GistError:
    if not build.record:
        return GistError(
            f"{folder} already exists with other contents, and is never overwritten. Choose a new --version."
        )
    differences = build.record.differences(record)
    if len(differences) > _DIFFERENCES_NAMED:
        differences[_DIFFERENCES_NAMED:] = ["and more"]
    return GistError(
        f"Version {record.version} was already published with other contents, and is never changed. Since then, "
        f"this differs: {', '.join(differences)}. "
        "Restore it to regenerate that release, or choose a new --version."
    )


def _warn_of_shared_users(record: Record) -> None:
    related = ", ".join(record.shares_users_with)
    if related and record.has_guarantee:
        warn(f"The project's total ε leaves out {related}, built with no guarantee. It does not hold for them.")
    elif related:
        warn(
            f"This release and {related} draw on the same users. Each further one weakens their privacy, and a build "
            "is blocked once attacks on all of them together clearly succeed. For a series, set privacy.epsilon."
        )
