"""Writes a build's tables and audits into a release's folder."""

from typing import Any

from gist_data.pipeline.build import Build
from gist_data.pipeline.stages import AUDITS
from gist_data.pipeline.store import Summary
from gist_data.release.describe import describe
from gist_data.release.manifest import RELEASE_FORMAT
from gist_data.release.read import Release
from gist_data.release.tables import write_tables
from gist_data.storage.files import write_json


def write_data(build: Build, release: Release, *, events: str, oracle: str) -> None:
    """The data, the labels and the manifest. `events` and `oracle` name tables of the warehouse."""
    write_tables(
        build.warehouse,
        release.folder,
        events=events,
        oracle=oracle,
        periods=2 if release.manifest["settings"]["window"]["next"] else 1,
        excluded_categories=build.summary("excluded_items")["category_ids"],
        canary=release.manifest["canary"],
    )
    write_json(release.folder / "manifest.json", release.manifest)


def write_pages(build: Build, release: Release, related: list[str]) -> None:
    """`audit.json`, the report and the card. `related` names the releases that draw on the same users."""
    audit = audit_document(build.protection.published_audits(audits_of(build)), related)
    write_json(release.folder / "audit.json", audit)
    support = build.warehouse.rows("select object_id, support from pool_items join label_support using (item_key)")
    describe(release, audit, dict(support))


def audits_of(build: Build) -> dict[str, Summary]:
    return {name: build.summary(name) for name in AUDITS}


def audit_document(audits: dict[str, Summary], related: list[str]) -> dict[str, Any]:
    return {"format_version": RELEASE_FORMAT, **audits, "privacy": audits["privacy"] | {"shares_users_with": related}}
