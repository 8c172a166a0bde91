"""The stages of a build, in order: what each makes, and what it depends on."""

import dataclasses
import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gist_data.config import Endpoint
from gist_data.errors import GistError, RequestFailedError
from gist_data.evidence import SIGNALS
from gist_data.files import file_digest
from gist_data.pipeline import audits
from gist_data.pipeline.build import Build, Facts, Stage
from gist_data.progress import say, warn
from gist_data.sources.events import read_events
from gist_data.sources.hashtags import llm_hashtags, offline_hashtags
from gist_data.sources.items import read_items
from gist_data.sources.screening import Screen
from gist_data.synthesis.cohorts import make_cohorts
from gist_data.synthesis.histories import make_histories
from gist_data.synthesis.labels import make_oracle, make_splits
from gist_data.synthesis.pools import make_item_pools
from gist_data.synthesis.profiles import make_profiles, make_samples
from gist_data.synthesis.windows import choose_start, make_panels, make_windows, require_a_cohort, shortfall
from gist_data.taxonomy.tables import TAXONOMY_FILE, VERDICTS_FILE, embed_items, excluded_category_ids, make_labels

_LABELLER_MAX_TOKENS = 4_000
_POOL_SETTINGS = {"min_viewers", "style", "llm"}  # of [items], but not needed to read them


def input_files(build: Build) -> dict[str, str]:
    config = build.config
    return {
        **build.file_digests(config.events.path, "events.path"),
        **build.file_digests(config.events.exclude_users, "events.exclude_users"),
        **build.file_digests(config.items.path, "items.path"),
        **build.file_digests(config.captions.videos if config.captions else None, "captions.videos"),
        **build.file_digests(config.taxonomy.path, "taxonomy.path"),
    }


def window_start(build: Build) -> datetime.date | None:
    start = build.facts("calendar")["start"]
    return datetime.date.fromisoformat(start) if start else None


def _files(build: Build, *settings: str) -> dict[str, str]:
    return {name: value for name, value in input_files(build).items() if name.startswith(settings)}


def _model(endpoint: Endpoint | None) -> Any:
    return endpoint and (endpoint.model, endpoint.base_url)


def _captions(build: Build) -> Facts:
    if not build.config.captions:
        return {}
    from gist_data.sources.captions import caption_videos  # PyAV is slow to import

    run = caption_videos(build.config.captions, build.project.work / "captions.jsonl")
    for name, cause in run.broken.items():
        warn(f"{name} is left out: {cause}.")
    if run.failed:
        raise RequestFailedError(
            f"{len(run.failed):,} videos got no caption ({min(run.failed.values())}). Build again to retry them."
        )
    if not run.captioned:
        raise GistError("No video could be decoded. Check captions.videos.")
    return {"captions": run.captioned, "broken": len(run.broken)}


def _item_inputs(build: Build) -> Any:
    config = build.config
    settings = config.items.model_dump(exclude=_POOL_SETTINGS | {"path"})
    if config.items.path or config.captions:
        return settings, config.events.item, _files(build, "items.")
    return settings, config.events.model_dump(exclude={"path", "exclude_users"}), _files(build, "events.path")


def _items(build: Build) -> Facts:
    captions = str(build.project.work / "captions.jsonl") if build.config.captions else None
    catalogue = read_items(build.config, captions_path=captions, scratch=build.project.work / "scratch")
    build.warehouse.put("items", catalogue.items)
    for message in catalogue.warnings():
        warn(message)
    return catalogue.counts


def _event_inputs(build: Build) -> Any:
    config = build.config
    settings = config.events.model_dump(exclude={"path", "exclude_users"})
    return settings, config.signals.model_dump(), _files(build, "events."), config.engine.shared


def _events(build: Build) -> Facts:
    summary = read_events(
        build.config, build.warehouse.arrow("from items"), build.workers, user_secret=build.key.derive("users")
    )
    if refusal := summary.refusal(build.config.events.max_bad_share):
        raise GistError(refusal)
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary.dropped.items())
    say(f"  kept {summary.events_kept:,} of {summary.events_read:,} rows" + (f"; dropped {dropped}" if dropped else ""))
    for message in summary.warnings():
        warn(message)
    return {name: value for name, value in dataclasses.asdict(summary).items() if name not in ("examples", "notes")}


def _windows(build: Build) -> Facts:
    start, log = window_start(build), build.facts("events")
    facts = make_windows(build.warehouse, build.workers, build.config, build.shards, start)
    if message := shortfall(build.config, start, log["first_time"], log["last_time"]):
        if not facts["events"]:
            raise GistError(message)
        warn(message)
    return facts | {"is_partly_logged": bool(message)}


def _panels(build: Build) -> Facts:
    eligible = make_panels(build.warehouse, build.config)
    require_a_cohort(eligible["member"], build.config)
    return eligible


def _embedding_inputs(build: Build) -> Any:
    build.ensure("panels")  # too few users should be said before the long wait, and not after
    config = build.config
    return build.embedder.name, build.embedder.revision, config.embedding.precision, config.items.min_viewers


def _kept_record(build: Build) -> Path | None:
    return build.project.records / build.kept_version if build.kept_version else None


def _taxonomy_inputs(build: Build) -> Any:
    settings, kept = build.config.taxonomy, _kept_record(build)
    kept_files = [kept / name for name in (TAXONOMY_FILE, VERDICTS_FILE)] if kept else []
    return (
        settings.model_dump(exclude={"path", "keep", "llm"}),
        _model(settings.llm),
        _files(build, "taxonomy."),
        [file_digest(path) for path in kept_files if path.exists()],
    )


def _taxonomy(build: Build) -> Facts:
    config, endpoint = build.config, build.config.taxonomy.llm
    if config.items.category in config.items.text:
        warn("items.text holds the column of items.category, so every text gives its label away. Remove it there.")
    facts = make_labels(
        build.warehouse,
        config,
        build.embedder,
        kept=_kept_record(build),
        chat=build.chat(endpoint, max_tokens=_LABELLER_MAX_TOKENS) if endpoint else None,
        folder=build.project.work,
    )
    origin = f" kept from {build.kept_version}" if build.kept_version else ""
    say(
        f"  {facts['categories']} categories{origin}; of {facts['common_items']:,} items, {facts['sure_items']:,} have "
        f"a sure label and {facts['unassigned_items']:,} fit none"
    )
    return facts


def _item_pools(build: Build) -> Facts:
    settings = build.config.items

    def released_text(texts: list[str]) -> Sequence[str]:
        if settings.llm:
            return llm_hashtags(texts, build.chat(settings.llm), Screen(settings.deny))
        return offline_hashtags(texts) if settings.style == "hashtags" else texts

    excluded = excluded_category_ids(build.warehouse, build.config)
    facts = make_item_pools(
        build.warehouse,
        build.workers,
        build.config,
        build.shards,
        key=build.key,
        excluded_categories=excluded,
        released_text=released_text,
    )
    return facts | {"excluded_categories": excluded}


def _same(stage: str, *columns: str) -> dict[str, tuple[str, ...]]:
    return {column: (f"{stage}.{column}",) for column in columns}


_STAGES = [
    Stage(
        "captions",
        "sources",
        "Captions from a vision model. Only with a [captions] section.",
        (),
        _captions,
        lambda build: (own := build.config.captions) and (_model(own), own.frames, _files(build, "captions.")),
        is_optional=True,
        row_count_fact="captions",
        columns={"video_id": "VARCHAR", "caption": "VARCHAR", "hashtags": "VARCHAR[]"},
    ),
    Stage(
        "items",
        "sources",
        "The catalogue, with screened text. One row an item.",
        ("captions",),
        _items,
        _item_inputs,
        "items",
    ),
    Stage(
        "events",
        "sources",
        "The log as clean events. Parquet shards by user, with keyed numbers for user ids.",
        ("items",),
        _events,
        _event_inputs,
        lineage=_same("items", "item_key"),
        row_count_fact="events_kept",
        columns={"user_key": "BIGINT", "item_key": "INTEGER", "time_us": "BIGINT", "signal": "TINYINT"},
    ),
    Stage(
        "calendar",
        "users",
        "The day on which the window opens. By default it ends with the log.",
        ("events",),
        lambda build: {"start": str(choose_start(build.warehouse, build.workers, build.config, build.shards) or "")},
        lambda build: (build.config.window.model_dump(), build.config.panels.control),
        is_all_in_its_facts=True,
    ),
    Stage(
        "windows",
        "users",
        "Each user's window. Also counts each item's viewers in it.",
        ("events", "calendar"),
        _windows,
        lambda build: (build.config.window.model_dump(exclude={"start"}), build.config.panels.control),
        "windows",
        _same("events", "user_key") | {"start_us": ("events.time_us",)},
    ),
    Stage(
        "panels",
        "users",
        "Members, and the users held out. The control influences nothing; the reference only weights items.",
        ("windows",),
        _panels,
        lambda build: (
            build.config.panels.model_dump(),
            build.config.cohorts.min_events,
            build.config.cohorts.min_users,
        ),
        "panels",
        _same("windows", "user_key", "start_us") | {"is_eligible": ("windows.events",)},
    ),
    Stage(
        "embeddings",
        "taxonomy",
        "Vectors for the items that were watched. Cached by content.",
        ("items", "windows"),
        lambda build: embed_items(build.warehouse, build.config, build.embedder),
        _embedding_inputs,
        row_count_fact="texts",
        columns={"text_digest": "VARCHAR", "vector": "FLOAT16[]"},
    ),
    Stage(
        "taxonomy",
        "taxonomy",
        "Interest categories, and each item's label. Only items with a sure label are released.",
        ("embeddings",),
        _taxonomy,
        _taxonomy_inputs,
        "categories",
    ),
    Stage(
        "item_pools",
        "synthesis",
        "The items that histories may hold. Each has a sure label, enough viewers and a random id.",
        ("panels", "taxonomy"),
        _item_pools,
        lambda build: (
            build.config.items.style,
            _model(build.config.items.llm),
            build.config.privacy.exclude_categories,
        ),
        "pool_items",
        _same("taxonomy", "category_id") | {"object_text": ("items.item_text",)},
    ),
    Stage(
        "profiles",
        "synthesis",
        "Each user's events by category and signal.",
        ("item_pools",),
        lambda build: make_profiles(build.warehouse, build.workers, build.config, build.shards),
        table="profiles",
        lineage=_same("panels", "user_key")
        | _same("taxonomy", "category_id")
        | dict.fromkeys(SIGNALS, ("events.signal",)),
    ),
    Stage(
        "cohorts",
        "synthesis",
        "Groups of ten or more similar members. Nobody is in two.",
        ("profiles",),
        lambda build: make_cohorts(build.warehouse, build.config, build.key),
        table="cohorts",
        lineage=_same("profiles", "user_key")
        | {"cohort": tuple(f"profiles.{column}" for column in ("category_id", *SIGNALS))},
    ),
    Stage(
        "samples",
        "synthesis",
        "A bounded sample of real users' events. It gives the population's rhythm, and the audits' targets.",
        ("cohorts",),
        lambda build: make_samples(build.warehouse, build.workers, build.config, build.shards),
        table="sampled_events",
        lineage=_same("events", "user_key", "item_key", "time_us", "signal"),
    ),
    Stage(
        "histories",
        "synthesis",
        "Synthetic events, drawn from each cohort's profile.",
        ("cohorts", "samples", "item_pools"),
        lambda build: make_histories(build.warehouse, build.config, build.key, window_start(build)),
        lambda build: build.config.cohorts.histories,
        "history_events",
        _same("item_pools", "item_key")
        | {"history_id": ("cohorts.cohort",), "signal": tuple(f"profiles.{s}" for s in SIGNALS)},
    ),
    Stage(
        "oracle",
        "labels",
        "Each history's interests, by the evidence rule.",
        ("histories",),
        lambda build: make_oracle(build.warehouse, build.config.oracle),
        lambda build: build.config.oracle.model_dump(),
        "oracle",
        _same("histories", "history_id", "period") | _same("taxonomy", "category_id"),
    ),
    Stage(
        "splits",
        "labels",
        "Train, validation and test. No cohort is in two.",
        ("histories",),
        lambda build: make_splits(build.warehouse, build.config.splits, build.key),
        lambda build: build.config.splits.model_dump(),
        "splits",
        _same("histories", "history_id") | _same("cohorts", "cohort"),
    ),
    Stage(
        "privacy",
        "audits",
        "Attacks on the histories, measured against the control. Failing blocks the release.",
        ("oracle",),
        audits.privacy,
        audits.audited_tables,
    ),
    Stage(
        "fidelity",
        "audits",
        "How far the histories lie from control users.",
        ("oracle",),
        audits.fidelity,
        audits.audited_tables,
    ),
    Stage(
        "validity",
        "audits",
        "Whether profilers rank on histories as on control users.",
        ("oracle", "splits"),
        audits.validity,
        lambda build: (audits.audited_tables(build), [_model(endpoint) for endpoint in audits.panel_models(build)]),
    ),
]
STAGES = {stage.name: stage for stage in _STAGES}
