"""Publishes a release: whole or not at all, only after its checks, and never over another."""

import datetime
import json
import os
import shutil
from dataclasses import dataclass
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from gist_data import __version__
from gist_data.display.progress import say, warn
from gist_data.errors import CheckFailedError, GistError
from gist_data.pipeline.build import Build
from gist_data.pipeline.gates import require_all
from gist_data.pipeline.manifest import manifest_of
from gist_data.pipeline.protection import member_sketch
from gist_data.pipeline.raw_files import RAW_FILES
from gist_data.pipeline.records import (
    ATTACK_SCORES,
    PRIVATE_AUDIT,
    PRIVATE_REPORT,
    RECORD_FILE,
    TWIN_FOLDER,
    Record,
    all_records,
    require_same_generator,
)
from gist_data.pipeline.stages import AUDITS
from gist_data.release.describe import describe, report_of
from gist_data.release.read import RELEASE_FORMAT, Manifest, Release
from gist_data.release.tables import write_tables
from gist_data.release.verify import checksums, content_id, stated_checksums, verify, write_checksums
from gist_data.storage.files import digest, write_json, write_text
from gist_data.storage.folders import empty_folder
from gist_data.synthesis.windows import periods
from gist_data.taxonomy.tables import TAXONOMY_FILE, VERDICTS_FILE

_DIFFERENCES_NAMED = 8
_LIBRARIES = ("duckdb", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "sentence-transformers", "torch")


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
    manifest, fingerprint = manifest_of(build, version), _fingerprint(build, version)
    say("release: Writing the data, the card and the report")
    draft = _draft_folder(build, folder)
    _write_tables(build, draft, manifest, events="history_events", oracle="oracle", period_count=periods(build.config))
    related = build.record.shares_users_with if build.record else _related_releases(build, content_id(checksums(draft)))
    record = _record(build, manifest, fingerprint, related, _write_pages(build, draft, manifest, related))
    if (published or (build.record and build.record.checksums) or record.checksums) != record.checksums:
        shutil.rmtree(draft)
        raise _already_taken(build, record, folder)

    build.inputs.require_unchanged("excluded_users")  # someone may have opted out since it was read
    draft_record = _write_record(build, record, Release(draft, manifest)) if not build.record else None
    if published:
        shutil.rmtree(draft)
    else:
        _warn_of_shared_users(record)
        _move_into_place(draft, folder)
    if draft_record:  # after the release, so that a crash never leaves a version taken that nobody saw
        _move_into_place(draft_record, build.project.records / version)
    return Published(folder, is_new=not published)


def is_up_to_date(build: Build, published: dict[str, str] | None) -> bool:
    record = build.record
    return bool(record and record.checksums == published and record.fingerprint == _fingerprint(build, record.version))


def _fingerprint(build: Build, version: str) -> str:
    return digest([build.ensure(audit) for audit in AUDITS], manifest_of(build, version))


def published_checksums(folder: Path) -> dict[str, str] | None:
    if not folder.exists() or not any(folder.iterdir()):
        return None
    if problems := verify(folder).problems:
        raise CheckFailedError(
            f"{folder} is not as it was published ({'; '.join(problems[:5])}). "
            "Move it away and build again to regenerate it."
        )
    return stated_checksums(folder)


def _draft_folder(build: Build, folder: Path) -> Path:
    """Private if it can be, but on the release's file system, since only a rename is atomic."""
    nearest = next(parent for parent in folder.parents if parent.exists())
    is_same_device = nearest.stat().st_dev == build.project.work.stat().st_dev
    draft = build.project.work / "draft" if is_same_device else folder.with_name(".draft")
    empty_folder(str(draft))
    return draft


def _write_tables(
    build: Build, folder: Path, manifest: Manifest, *, events: str, oracle: str, period_count: int
) -> None:
    excluded = build.facts("excluded_items")["category_ids"]
    write_tables(
        build.warehouse,
        folder,
        events=events,
        oracle=oracle,
        periods=period_count,
        excluded_categories=excluded,
        canary=manifest["canary"],
    )
    write_json(folder / "manifest.json", manifest)


def _audit_document(audits: dict[str, Any], related: list[str]) -> dict[str, Any]:
    return {"format_version": RELEASE_FORMAT, **audits, "privacy": audits["privacy"] | {"shares_users_with": related}}


def _write_pages(build: Build, draft: Path, manifest: Manifest, related: list[str]) -> dict[str, str]:
    audit = _audit_document(build.protection.published_audits({name: build.facts(name) for name in AUDITS}), related)
    write_json(draft / "audit.json", audit)
    describe(Release(draft, manifest), audit)
    return write_checksums(draft)


def _record(build: Build, manifest: Manifest, fingerprint: str, related: list[str], sums: dict[str, str]) -> Record:
    config = build.project.config.model_dump(mode="json", exclude={"engine": True, "window": {"start"}})
    [span] = build.warehouse.rows(
        "select min(start_us), max(end_us) from panels where panel = 'member' and is_eligible"
    )
    spending = build.protection.spending()
    return Record(
        name=manifest["name"],
        version=manifest["version"],
        built_at=datetime.datetime.now(datetime.UTC),
        fingerprint=fingerprint,
        key_id=build.key.id,
        config=json.loads(build.project.relative(json.dumps(config, ensure_ascii=False))),
        inputs={
            f"{raw.setting}: {file.name}": file.sha256
            for name, raw in RAW_FILES.items()
            for file in build.inputs.hashed(name)
        },
        libraries={"gist-data": __version__, "the embedding model": build.embedder.revision}
        | {name: installed_version(name) for name in _LIBRARIES},
        snapshots=build.inputs.snapshots,
        read_only_its_window=bool(build.inputs.span),
        opt_outs=build.facts("events")["opt_outs"],
        window_start=build.window_start,
        span=span,
        kept_taxonomy=build.kept_version,
        taxonomy_id=manifest["taxonomy_id"],
        members=member_sketch(build),
        checksums=sums,
        shares_users_with=related,
        charges=spending.charges,
        total_delta=spending.delta,
    )


def _write_record(build: Build, record: Record, release: Release) -> Path:
    """With the labels to keep, and the twin: the same cohorts drawn afresh, as a release that is never published."""
    draft, manifest = build.project.records / ".draft", release.manifest
    empty_folder(str(draft))
    write_text(draft / RECORD_FILE, record.model_dump_json() + "\n")
    shutil.copyfile(build.project.work / TAXONOMY_FILE, draft / TAXONOMY_FILE)
    if build.config.taxonomy.label_items:
        shutil.copyfile(build.project.work / VERDICTS_FILE, draft / VERDICTS_FILE)
    pq.write_table(build.warehouse.arrow("from privacy"), draft / ATTACK_SCORES)

    def write_audits() -> None:
        audit = _audit_document({name: build.facts(name) for name in AUDITS}, record.shares_users_with)
        write_json(draft / PRIVATE_AUDIT, audit)
        write_text(draft / PRIVATE_REPORT, report_of(release, audit, is_private=True))

    build.protection.keep_in_record(draft, write_audits)
    settings = manifest["settings"] | {"window": manifest["settings"]["window"] | {"next": False}}
    twin: Manifest = {**manifest, "settings": settings, "counts": {}}
    _write_tables(build, draft / TWIN_FOLDER, twin, events="twin_events", oracle="twin_oracle", period_count=1)
    write_checksums(draft / TWIN_FOLDER)
    return draft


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


def _related_releases(build: Build, own_content: str) -> list[str]:
    """The project's other releases that weaken this one, in any window."""
    others = [own for own in all_records(build.project, of_every_name=True) if content_id(own.checksums) != own_content]
    return [other.title for other in build.protection.weakened_by(others)]


def _warn_of_shared_users(record: Record) -> None:
    related = ", ".join(record.shares_users_with)
    if related and record.has_guarantee:
        warn(f"The project's total ε leaves out {related}, built with no guarantee. It does not hold for them.")
    elif related:
        warn(
            f"This release and {related} draw on the same users. Each further one weakens their privacy, and a build "
            "is blocked once attacks on all of them together clearly succeed. For a series, set privacy.epsilon."
        )


def _move_into_place(draft: Path, folder: Path) -> None:
    for path in filter(Path.is_file, draft.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft.rename(folder)
