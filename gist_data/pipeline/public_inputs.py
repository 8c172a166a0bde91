"""A guarantee counts the catalogue and `taxonomy.path` as public. This refuses those that came from the log."""

import csv
import io
from pathlib import Path

from gist_data.config import Config, Source
from gist_data.errors import GistError
from gist_data.pipeline.ledger import Spending
from gist_data.pipeline.per_user import tables_of
from gist_data.pipeline.project import Project
from gist_data.pipeline.raw_files import RawInputs
from gist_data.pipeline.records import Record, all_records
from gist_data.sources.inputs import files_in_query, find_input, opened
from gist_data.sources.locate import File
from gist_data.sources.tables import VIEW
from gist_data.storage.files import read_json
from gist_data.taxonomy.exchange import read_taxonomy
from gist_data.taxonomy.tables import TAXONOMY_FILE

_ORIGIN, _NO_GUARANTEE = "made_from", "a build with no guarantee"


def require_public_catalogue(config: Config, inputs: RawInputs) -> None:
    if config.items.path and _reads_the_log(config, inputs):
        raise GistError(
            "privacy.epsilon needs a catalogue, and items.path or items.query reads the log itself, so the items "
            "would show what its users watched. Set items.path to a list of all items, watched or not."
        )


def _reads_the_log(config: Config, inputs: RawInputs) -> bool:
    """Files are compared by their contents, so another path to the log, or a copy of it, is found too."""
    log, items = inputs.input("log_files"), inputs.input("item_files")
    if log.connector and items.connector:
        is_shared = log.connector.name == items.connector.name
    elif log.connector:
        is_shared = False
    else:
        # Of the log, also the partitions outside the window, but not the files that its query looks things up in.
        all_files = find_input(config.events, "events").listed
        of_the_items = [*items.listed, *files_in_query(config.items, "items")]
        is_shared = any(_is_same(one, other) for one in of_the_items for other in all_files)
    holds_many_tables = bool(log.connector and not log.connector.snapshot) or any(
        own.format == "duckdb" for own in log.listed
    )
    if is_shared and holds_many_tables:
        logged, listed = tables_of(config.events)[:1], tables_of(config.items)
        return not logged or "" in (*logged, *listed) or logged[0] in listed
    return is_shared


def _is_same(one: File, other: File) -> bool:
    return one.size == other.size > 0 and (one.url == other.url or one.sha256() == other.sha256())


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
