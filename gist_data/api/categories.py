"""Lists the categories that a build would use, without publishing anything."""

from pathlib import Path
from typing import Any

from gist_data.engine.warehouse import statement
from gist_data.pipeline.build import open_build
from gist_data.pipeline.protection.public_inputs import with_origin
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.storage.files import write_text
from gist_data.taxonomy.tables import TAXONOMY_FILE


def list_categories(project: Project, *, out: Path | None = None) -> list[dict[str, Any]]:
    """Returns each category with its sizes. With `out`, the taxonomy is also written there, for editing."""
    with open_build(project, Request()) as build:
        build.ensure("taxonomy")
        categories = build.warehouse.arrow(statement("taxonomy/category_sizes")).to_pylist()
        if out:
            fit = build.summary("noisy_items")["fit"] if build.protection.is_guaranteed else None
            write_text(out, with_origin((project.work / TAXONOMY_FILE).read_text(encoding="utf-8"), fit))
    return categories
