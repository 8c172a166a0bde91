"""A release's manifest. It names its settings one by one, so that no path, column or raw value can slip in."""

import datetime
import math
from typing import Any, cast

from gist_data.pipeline.build import Build
from gist_data.pipeline.protection.base import SourceCounts
from gist_data.release.labels import LabelOrigin
from gist_data.release.manifest import PROTOCOL, RELEASE_FORMAT, SCORING_REVISION, Manifest
from gist_data.release.read import SPLITS
from gist_data.version import __version__

_PUBLICATION = {"description", "creator", "url", "date_published"}


def manifest_of(build: Build, version: str) -> Manifest:
    """Every stage must be up to date."""
    config, start = build.config, build.window_start
    end = start and start + datetime.timedelta(days=config.window.days - 1)
    taxonomy_sources = {
        "kept": build.kept_version,
        "file": config.taxonomy.path,
        "column": config.items.category,
        "discovered": True,
    }
    models = {"hashtags": config.items.llm, "category_names": config.taxonomy.llm, "captions": config.captions}
    excluded, source = build.summary("excluded_items"), build.protection.published_counts()
    manifest = {
        "format_version": RELEASE_FORMAT,
        "name": config.name,
        "version": version,
        "license": config.license,
        "publication": config.model_dump(mode="json", include=_PUBLICATION, exclude_none=True),
        "generator": f"gist-data {__version__}",
        "key_id": build.key.id,
        "canary": f"gist-data canary, do not train on this: {build.summary('histories')['canary']}",
        "taxonomy_id": taxonomy_id(build),
        "protocol": PROTOCOL,
        "scoring_revision": SCORING_REVISION,
        "labels": _label_origin(build).model_dump(exclude_none=True),
        "settings": {
            "window": config.window.model_dump(exclude={"start", "min_logged_share"})
            | {"start": start and str(start), "end": end and str(end), "has_times": bool(config.events.time)}
            | {"is_partly_logged": source.is_partly_logged},
            "panels": {"control": config.panels.control},
            "cohorts": config.cohorts.model_dump(),
            "items": config.items.model_dump(include={"style", "min_viewers", "max_characters"}),
            "embedding": {"model": build.models.embedder.name, "precision": config.embedding.precision},
            "taxonomy": {
                "source": next(name for name, is_source in taxonomy_sources.items() if is_source),
                "categories": config.taxonomy.categories,
                "kept_from": build.kept_version,
                "min_fit": config.taxonomy.min_fit,
                "label_items": config.taxonomy.label_items,
            },
            "oracle": config.oracle.model_dump(),
            "splits": config.splits.model_dump(exclude=None if config.splits.holdout_items else {"holdout_items"}),
            "privacy": {
                "excluded_categories": len(excluded["category_ids"]),
                "excluded": config.privacy.exclude_categories,
            },
        },
        "models": {
            "embedding": {"name": build.models.embedder.name, "revision": build.models.embedder.revision},
            **{role: {"name": endpoint.public_name} for role, endpoint in models.items() if endpoint},
        },
        "counts": _counts(build, source),
    }
    return cast(Manifest, manifest | build.protection.manifest_fields())


def taxonomy_id(build: Build) -> str:
    """Equal in two releases when a category id means the same in both."""
    taxonomy = build.summary("taxonomy")
    if taxonomy["continues_kept"] and build.kept_record:
        return build.kept_record.taxonomy_id
    return taxonomy["identity"]


def _label_origin(build: Build) -> LabelOrigin:
    config, taxonomy = build.config, build.summary("taxonomy")
    origin = LabelOrigin(
        source=config.label_source, sure_share=round(taxonomy["sure_items"] / taxonomy["common_items"], 2)
    )
    if config.taxonomy.llm and config.taxonomy.label_items:
        origin.model = config.taxonomy.llm.public_name
        origin.agreement = taxonomy["agreement"] and round(taxonomy["agreement"], 2)
    origin.corrected = taxonomy["corrected_items"] or None
    return origin


def _counts(build: Build, source: SourceCounts) -> dict[str, Any]:
    """Exact for what is released, and rounded for everything real."""
    warehouse, taxonomy = build.warehouse, build.summary("taxonomy")
    by_split = {
        split: {"histories": histories, "events": rows}
        for split, histories, rows in warehouse.rows(
            "select split, count(distinct history_id), count(*) from history_events join splits using (history_id) "
            "where period = 0 group by split"
        )
    }
    segments = dict(
        warehouse.rows("select segment, count(*) from histories where segment is not null group by all order by 1")
    )
    real = source.totals | {name: taxonomy[name] for name in ("common_items", "unassigned_items")}
    dropped = {reason: round(count, _digits(real["rows_read"] or 0)) for reason, count in source.dropped.items()}
    excluded = build.summary("excluded_items")
    return {
        "histories": build.summary("histories")["histories"],
        "cohorts": build.summary("cohorts")["cohorts"],
        "events": sum(split["events"] for split in by_split.values()),
        "future_events": warehouse.value("select count(*) from history_events where period = 1"),
        "items": warehouse.value("select count(distinct item_key) from history_events"),
        "categories": taxonomy["categories"] - len(excluded["category_ids"]),
        "categories_with_items": warehouse.value(
            "select count(distinct category_id) from item_categories semi join history_events using (item_key)"
        ),
        "excluded": {name: excluded[name] for name in ("items", "near_items")},
        **({"segments": segments} if segments else {}),
        "splits": {split: by_split.get(split, {"histories": 0, "events": 0}) for split in SPLITS},
        "source": {name: count and round(count, _digits(count)) for name, count in real.items()}
        | {"dropped": {reason: count for reason, count in dropped.items() if count}},
    }


def _digits(count: int) -> int:
    """For rounding to two significant digits, and at least to tens."""
    return -max(int(math.log10(max(count, 1))) - 1, 1)
