"""Decides which release's categories a build keeps."""

from pathlib import Path

from gist_data.config import AFRESH, MULTILINGUAL_EMBEDDING_MODEL
from gist_data.display.progress import warn
from gist_data.errors import GistError, suggest
from gist_data.project.folders import Project
from gist_data.project.records import PREVIOUS, TWIN_FOLDER, Record, all_records
from gist_data.project.state import newest_lost_record
from gist_data.release.diff import changes
from gist_data.release.manifest import read_manifest

# A team that changes one of these wants other categories.
_DECIDE_THE_CATEGORIES = (
    *("items.category", "items.parent", "items.text"),
    *("taxonomy.path", "taxonomy.min_fit", "taxonomy.stop_words"),
)


def kept_version(project: Project, version: str | None = None) -> str | None:
    """The version whose categories a build of `version` keeps. A rebuild keeps what the first build kept."""
    keep = project.config.taxonomy.keep
    records = {record.version: record for record in all_records(project)}
    if keep == AFRESH:
        return None
    if version and keep in (None, PREVIOUS, version):
        if version in records:
            return _required(records[version].kept_taxonomy, records, version)
        if (project.release_folder(version) / "manifest.json").exists():
            settings = read_manifest(project.release_folder(version))["settings"]
            return _required(settings["taxonomy"]["kept_from"], records, version)
    newest = next((record for record in reversed(records.values()) if not record.withdrawn_at), None)
    if keep is None:
        return _kept_by_default(project, newest, version)
    if keep == PREVIOUS:
        return newest.version if newest else None
    if keep not in records:
        choices = suggest(keep, [*records, PREVIOUS, AFRESH])
        raise GistError(f"taxonomy.keep names '{keep}', of which this project has no record. {choices}")
    return keep


def embedding_model_of(project: Project, version: str) -> str:
    """The model that a recorded version used, which its config may have left to the items' language."""
    return read_manifest(project.record_folder(version) / TWIN_FOLDER)["models"]["embedding"]["name"]


def _required(kept: str | None, records: dict[str, Record], version: str) -> str | None:
    if kept and kept not in records:
        raise GistError(
            f"Version {version} kept the categories of {kept}, whose record is lost. Restore that from a backup, or "
            f"build {kept} again first."
        )
    return kept


def _kept_by_default(project: Project, newest: Record | None, version: str | None) -> str | None:
    if project.config.taxonomy.path:  # the file holds the categories in place
        return None
    if lost := newest_lost_record(project, version):
        warn(f"The record of {lost} is lost, so its categories cannot be kept. Restore {project.records} to keep them.")
    if newest is None:
        return None
    if reason := _why_not_kept(project, newest):
        warn(f"The categories of {newest.version} are not kept, since {reason}. Scores may not be comparable.")
        return None
    return newest.version


def _why_not_kept(project: Project, record: Record) -> str | None:
    config, before = project.config, record.config["taxonomy"]
    if config.privacy.epsilon and not record.has_guarantee:
        return "they were made with no guarantee"
    differing = changes(record.config, config.model_dump(mode="json"))
    changed = [name for name in _DECIDE_THE_CATEGORIES if any(differing.get(name, ()))]
    if config.taxonomy.categories not in (None, before["categories"]):
        changed.append("taxonomy.categories")
    if not config.items.category:
        changed += [
            f"taxonomy.{name}"
            for name in ("llm", "label_items")
            if bool(before.get(name)) != bool(getattr(config.taxonomy, name))
        ]
        models = [config.embedding.model, *([] if config.embedding.names_a_model else [MULTILINGUAL_EMBEDDING_MODEL])]
        if Path(embedding_model_of(project, record.version)).name not in [Path(model).name for model in models]:
            changed.append("embedding.model")
    return f"{' and '.join(changed)} changed" if changed else None
