"""Makes the taxonomy, and labels the items."""

from gist_data.config import TaxonomySettings
from gist_data.display.progress import say, warn
from gist_data.errors import GistError
from gist_data.pipeline.settings import all_of
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.store import Summary
from gist_data.storage.files import digest, file_digest
from gist_data.taxonomy.overrides import Override, read_overrides
from gist_data.taxonomy.tables import TAXONOMY_FILE, VERDICTS_FILE, make_labels

_MAX_TOKENS = 4_000


def _kept_files(inputs: StageInputs) -> list[str]:
    if not inputs.kept_record:
        return []
    paths = [inputs.kept_record / name for name in (TAXONOMY_FILE, VERDICTS_FILE)]
    return [file_digest(path) for path in paths if path.exists()]


def _overrides(inputs: StageInputs) -> list[Override]:
    """Under a guarantee, no uncharged count may have chosen the items that were reviewed."""
    location = inputs.config.taxonomy.overrides
    overrides = read_overrides(location) if location else []
    fits = {override.made_from.removeprefix("fit ") for override in overrides if override.made_from}
    if inputs.protection.is_guaranteed and not fits <= inputs.protection.spending().charges.keys():
        raise GistError(
            "taxonomy.overrides was written by a build with no guarantee, or by one that this ledger does not count, "
            "so its choice of items would tell of real users. Remove it, and review again with privacy.epsilon set."
        )
    return overrides


def _compute(inputs: StageInputs) -> Summary:
    config, endpoint = inputs.config, inputs.config.taxonomy.llm
    if config.items.category in config.items.text:
        warn("items.text holds the column of items.category, so every text gives its label away. Remove it there.")
    summary = make_labels(
        inputs.warehouse,
        config,
        inputs.models.label_embedder,
        kept=inputs.kept_record,
        overrides=_overrides(inputs),
        chat=inputs.models.chat(endpoint, max_tokens=_MAX_TOKENS) if endpoint else None,
        folder=inputs.folder,
    )
    origin = f", {summary['kept_categories']} of them kept from {inputs.kept_record.name}" if inputs.kept_record else ""
    say(
        f"  {summary['categories']} categories{origin}; of {summary['common_items']:,} items, "
        f"{summary['sure_items']:,} have a sure label and {summary['unassigned_items']:,} fit none"
    )
    labels = [
        inputs.warehouse.digest(f"from {table}")
        for table in ("categories", "item_categories", "dormant_categories", "corrections")
    ]
    return summary | {"labels": digest(labels)}


STAGE = Stage(
    name="taxonomy",
    group="taxonomy",
    description="Interest categories, and each item's label. Only items with a sure label are released.",
    compute=_compute,
    upstream=("embeddings", "items", "item_counts"),
    raw_files=lambda config: ("taxonomy_file", "overrides_file"),
    files=lambda inputs, summary: [str(inputs.folder / TAXONOMY_FILE)],
    settings=all_of("taxonomy", TaxonomySettings, but=("overrides",)),
    also_reads=("taxonomy.overrides",),  # the file counts by its contents
    also_depends_on=_kept_files,
    result_name="labels",  # keeping the last release's categories often changes no label
    asks_an_llm=lambda config: bool(config.taxonomy.llm),
    tables=("categories", "item_categories", "label_support", "corrections", "dormant_categories"),
)
