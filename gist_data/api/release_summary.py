"""What `build` and `demo` report of a release."""

from typing import Any

from gist_data.project.folders import Project
from gist_data.project.records import PRIVATE_AUDIT, PRIVATE_REPORT, read_record
from gist_data.release.sharing import sharing_of
from gist_data.storage.files import read_json


def release_summary(project: Project, version: str, *, is_new: bool) -> dict[str, Any]:
    """Returns what --json prints. Under a guarantee, the verdicts are those of the private audits."""
    folder = project.release_folder(version)
    manifest = read_json(folder / "manifest.json")
    audits = read_json(folder / "audit.json")
    sharing = sharing_of(audits["privacy"]).audience
    guarantee = {}
    if "epsilon" in audits["privacy"]:
        private = project.record_folder(version)
        guarantee = {name: audits["privacy"][name] for name in ("epsilon", "delta", "total_epsilon")}
        guarantee["private_report"] = private / PRIVATE_REPORT
        audits = read_json(private / PRIVATE_AUDIT)
    record = read_record(project, version)
    return {
        "release": folder,
        "status": "published" if is_new else "up to date",
        "counts": manifest["counts"],
        "window": manifest["settings"]["window"],
        "verdicts": {name: audit["verdict"] for name, audit in audits.items() if name != "format_version"},
        "attack_auc": audits["privacy"]["attack_auc"],
        "sharing": sharing,
        "opt_outs": record.opt_outs if record else None,
        **guarantee,
    }
