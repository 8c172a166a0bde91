"""Lists the categories that a build would use, without publishing anything."""

from pathlib import Path
from typing import Any

from gist_data.display.progress import warn
from gist_data.engine.warehouse import statement
from gist_data.pipeline.build import Build, open_build
from gist_data.pipeline.protection.public_inputs import with_origin
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.storage.files import write_text
from gist_data.synthesis.windows import FEWEST_MEMBERS
from gist_data.taxonomy.exchange import read_taxonomy, taxonomy_csv
from gist_data.taxonomy.review import review_csv
from gist_data.taxonomy.tables import TAXONOMY_FILE


def list_categories(project: Project, *, out: Path | None = None, review: Path | None = None) -> list[dict[str, Any]]:
    """Returns each category with its sizes. `out` gets the taxonomy and `review` the doubtful labels, for editing."""
    with open_build(project, Request()) as build:
        if not out and _is_only_a_trial(build):
            warn(
                "This log has too few users for a release, so these are the categories of all its items. A build uses "
                "only the items with enough viewers."
            )
            items = build.config.items.model_copy(update={"min_viewers": 0})
            build.config = build.config.model_copy(update={"items": items})
        build.ensure("taxonomy")
        categories = build.warehouse.arrow(statement("taxonomy/category_sizes")).to_pylist()
        fit = build.summary("noisy_items")["fit"] if build.protection.is_guaranteed else None
        if out:
            write_text(out, with_origin(_taxonomy_csv(build, {row["category_id"] for row in categories}), fit))
        if review:
            write_text(review, with_origin(review_csv(build.warehouse), fit))
    return categories


def _taxonomy_csv(build: Build, ids: set[int]) -> str:
    """Leaves out the dormant categories, since a file's categories are all published."""
    embedder = build.models.embedder
    return taxonomy_csv(read_taxonomy(str(build.project.work / TAXONOMY_FILE), embedder).only(ids), embedder.name)


def _is_only_a_trial(build: Build) -> bool:
    """Whether the log is too small to build from, and labelling its rare items would send and spend nothing."""
    if build.protection.is_guaranteed or build.config.taxonomy.llm or not build.config.items.min_viewers:
        return False
    return build.summary("panels")["member"] < FEWEST_MEMBERS
