"""Makes a version's private record: what it was built from, and what later builds need of it."""

import datetime
import json
import shutil
from importlib.metadata import version as installed_version
from pathlib import Path

import pyarrow.parquet as pq

from gist_data.pipeline.build import Build
from gist_data.pipeline.protection.measured import member_sketch
from gist_data.pipeline.publishing.files import audit_document, audits_of, write_data
from gist_data.project.fits import PARTS, StoredFit, fit_file
from gist_data.project.raw_files import RAW_FILES
from gist_data.project.records import ATTACK_SCORES, PRIVATE_AUDIT, PRIVATE_REPORT, RECORD_FILE, TWIN_FOLDER, Record
from gist_data.release.describe import report_of
from gist_data.release.manifest import Manifest
from gist_data.release.read import Release
from gist_data.release.verify import write_checksums
from gist_data.storage.files import write_json, write_text
from gist_data.storage.folders import empty_folder
from gist_data.taxonomy.tables import TAXONOMY_FILE, VERDICTS_FILE
from gist_data.version import __version__

_LIBRARIES = ("duckdb", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "sentence-transformers", "torch")


def record_of(
    build: Build, manifest: Manifest, *, fingerprint: str, related: list[str], checksums: dict[str, str]
) -> Record:
    config = build.project.config.model_dump(mode="json", exclude={"engine": True, "window": {"start"}})
    [span] = build.warehouse.rows(
        "select min(start_us), max(end_us) from panels where panel = 'member' and is_eligible"
    )
    libraries = {"gist-data": __version__, "the embedding model": build.models.embedder.revision}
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
            for file in build.raw_inputs.hashed(name)
        },
        libraries=libraries | {name: installed_version(name) for name in _LIBRARIES},
        snapshots=build.raw_inputs.snapshots,
        read_only_its_window=bool(build.raw_inputs.span),
        opt_outs=build.summary("events")["opt_outs"],
        window_start=build.window_start,
        span=span,
        kept_taxonomy=build.kept_version,
        taxonomy_id=manifest["taxonomy_id"],
        members=member_sketch(build.warehouse),
        checksums=checksums,
        shares_users_with=related,
        charges=spending.charges,
        total_delta=spending.delta,
    )


def draft_record(build: Build, record: Record, release: Release) -> Path:
    """Writes the record's folder under a name that does not count yet."""
    draft = build.project.records / ".draft"
    empty_folder(str(draft))
    write_text(draft / RECORD_FILE, record.model_dump_json() + "\n")
    shutil.copyfile(build.project.work / TAXONOMY_FILE, draft / TAXONOMY_FILE)
    if build.config.taxonomy.label_items:
        shutil.copyfile(build.project.work / VERDICTS_FILE, draft / VERDICTS_FILE)
    pq.write_table(build.warehouse.arrow("from privacy"), draft / ATTACK_SCORES)
    if record.has_guarantee:
        _write_fit_and_audits(build, record, release, draft)
    _write_twin(build, release.manifest, draft / TWIN_FOLDER)
    return draft


def _write_fit_and_audits(build: Build, record: Record, release: Release, folder: Path) -> None:
    """A guarantee's noise cannot be drawn again, and its release may not hold the audits."""
    for part in PARTS:
        StoredFit.of(build.warehouse, part).write(folder / fit_file(part))
    audit = audit_document(audits_of(build), record.shares_users_with)
    write_json(folder / PRIVATE_AUDIT, audit)
    write_text(folder / PRIVATE_REPORT, report_of(release, audit, is_private=True))


def _write_twin(build: Build, manifest: Manifest, folder: Path) -> None:
    """The twin has the same cohorts drawn afresh, for the leakage test. It is a release that is never published."""
    settings = manifest["settings"] | {"window": manifest["settings"]["window"] | {"next": False}}
    twin: Manifest = {**manifest, "settings": settings, "counts": {}}
    write_data(build, Release(folder, twin), events="twin_events", oracle="twin_oracle")
    write_checksums(folder)
