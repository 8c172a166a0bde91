"""Makes the taxonomy, and labels the items."""

from pathlib import Path
from typing import Any

from gist_data.display.progress import say, warn
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, model_of
from gist_data.storage.files import file_digest
from gist_data.taxonomy.tables import TAXONOMY_FILE, VERDICTS_FILE, make_labels

_MAX_TOKENS = 4_000


def _kept_record(build: Build) -> Path | None:
    return build.project.records / build.kept_version if build.kept_version else None


def _settings(build: Build) -> Any:
    settings, kept = build.config.taxonomy, _kept_record(build)
    kept_files = [kept / name for name in (TAXONOMY_FILE, VERDICTS_FILE)] if kept else []
    return (
        settings.model_dump(exclude={"path", "keep", "llm"}),
        model_of(settings.llm),
        [file_digest(path) for path in kept_files if path.exists()],
    )


def _compute(build: Build) -> Facts:
    config, endpoint = build.config, build.config.taxonomy.llm
    if config.items.category in config.items.text:
        warn("items.text holds the column of items.category, so every text gives its label away. Remove it there.")
    facts = make_labels(
        build.warehouse,
        config,
        build.embedder,
        kept=_kept_record(build),
        chat=build.chat(endpoint, max_tokens=_MAX_TOKENS) if endpoint else None,
        folder=build.project.work,
    )
    origin = f" kept from {build.kept_version}" if build.kept_version else ""
    say(
        f"  {facts['categories']} categories{origin}; of {facts['common_items']:,} items, {facts['sure_items']:,} have "
        f"a sure label and {facts['unassigned_items']:,} fit none"
    )
    return facts


STAGE = Stage(
    name="categories",
    asset="taxonomy",
    group="taxonomy",
    description="Interest categories, and each item's label. Only items with a sure label are released.",
    compute=_compute,
    upstream=("embeddings", "items", "item_counts"),
    raw_files=lambda config: ("taxonomy_file",),
    files=lambda build, facts: [str(build.project.work / TAXONOMY_FILE)],
    settings=_settings,
    tables=("categories", "item_categories"),
)
