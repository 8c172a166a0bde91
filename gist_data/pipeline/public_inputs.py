"""A guarantee counts the catalogue and `taxonomy.path` as public. This refuses those that came from the log."""

import csv
import io
from pathlib import Path

from gist_data.config import Source
from gist_data.errors import GistError
from gist_data.pipeline.ledger import Spending
from gist_data.pipeline.project import Project
from gist_data.pipeline.raw_files import RawInputs
from gist_data.pipeline.records import Record, all_records
from gist_data.sources.inputs import opened
from gist_data.sources.tables import VIEW
from gist_data.storage.files import read_json
from gist_data.taxonomy.exchange import read_taxonomy
from gist_data.taxonomy.tables import TAXONOMY_FILE

_ORIGIN, _NO_GUARANTEE = "made_from", "a build with no guarantee"


def require_public_catalogue(inputs: RawInputs) -> None:
    """Reading the items refuses a path that leads to the log. This refuses a copy of it."""
    log, items = (
        [] if (found := inputs.input(name)).connector else [file for file in found.listed if file.format != "duckdb"]
        for name in ("log_files", "item_files")
    )
    if any(one.size == other.size > 0 and one.sha256() == other.sha256() for one in items for other in log):
        raise GistError(
            "privacy.epsilon needs a catalogue, and items.path is a copy of the log, so the items would show what its "
            "users watched. Set items.path to a list of all items, watched or not."
        )


def with_origin(taxonomy_csv: str, fit_id: str | None) -> str:
    """An exported taxonomy says which charged fit chose the items behind it, if any did."""
    header, *rows = csv.reader(io.StringIO(taxonomy_csv))
    text = io.StringIO()
    origin = f"fit {fit_id}" if fit_id else _NO_GUARANTEE
    csv.writer(text, lineterminator="\n").writerows([[*header, _ORIGIN], *([*row, origin] for row in rows)])
    return text.getvalue()


def require_public_taxonomy(project: Project, spent: Spending) -> None:
    if (location := project.config.taxonomy.path) and not _is_covered(project, location, spent):
        raise GistError(
            "taxonomy.path was exported from a build with no guarantee, or from one that this ledger does not count, "
            "so its categories would tell of real users. Export it again with privacy.epsilon set, or write your own."
        )


def _is_covered(project: Project, location: str, spent: Spending) -> bool:
    """By its own word, or else by what it shares with the categories that this project's builds made."""
    with opened(Source(path=location), "taxonomy", [_ORIGIN, "centre", "category_name"]) as table:
        column, is_an_export = table.find(_ORIGIN), bool(table.find("centre"))
        origins = table.database.rows(f"select distinct {table.text(column)} from {VIEW}") if column else []
    if stated := {origin.removeprefix("fit ") for (origin,) in origins if origin}:
        return stated <= spent.charges.keys()
    manifest = Path(location).with_name("manifest.json")
    if manifest.is_file() and "key_id" in (release := read_json(manifest)) and "privacy" not in release:
        return False
    names = _names(location)
    alike = [
        record
        for record in all_records(project, of_every_name=True)
        if 2 * len(names & _names(str(_file_of(project, record)))) > len(names)
    ]
    if is_an_export:  # by an older gist-data, so only a guaranteed version's record can vouch for it
        return bool(alike) and all(record.has_guarantee for record in alike)
    discovered = [own for own in alike if not (own.config["taxonomy"]["path"] or own.config["items"].get("category"))]
    return not discovered or any(record.has_guarantee for record in discovered)


def _file_of(project: Project, record: Record) -> Path:
    return project.records.parent / record.name / record.version / TAXONOMY_FILE


def _names(location: str) -> set[str]:
    return {category.name.casefold() for category in read_taxonomy(location).categories}
