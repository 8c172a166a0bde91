"""Shows how a log is read, by the build's own code, with no embedding, key or synthesis."""

import dataclasses
import math
import tempfile
from pathlib import Path
from typing import Any

from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.errors import GistError
from gist_data.pipeline.project import Project
from gist_data.pipeline.raw_files import RAW_FILES, RawInputs, span_of
from gist_data.pipeline.records import kept_version
from gist_data.sources.events import read_events
from gist_data.sources.items import read_items
from gist_data.sources.people import read_segments
from gist_data.synthesis.guarantee.accounting import affordable_epsilon
from gist_data.synthesis.segments import large_segments
from gist_data.synthesis.statistics import OTHER
from gist_data.synthesis.windows import choose_start, make_panels, make_windows, periods, require_a_cohort, shortfall
from gist_data.taxonomy.llm.estimate import Estimate, estimate_labelling
from gist_data.taxonomy.llm.verdicts import read_verdicts
from gist_data.taxonomy.tables import supplied_taxonomy

_SECRET = "preview"


def preview(project: Project) -> dict[str, Any]:
    """`refusal` is why a build would stop at the log. Cohorts are an estimate, since the key chooses the control."""
    config, captions = project.config, project.work / "captions.jsonl"
    if config.captions and not captions.exists():
        raise GistError("The items come from [captions], which no build has written yet. Run `gist-data build` first.")
    with (
        tempfile.TemporaryDirectory(prefix="gist-data-") as folder,
        Warehouse(engine=config.engine, spill=Path(folder) / "spill") as warehouse,
    ):
        workers = Workers(config.engine.model_copy(update={"scheduler": None}), folder)
        inputs = RawInputs(project, folder, span=span_of(config))
        read, log, excluded = (
            read_items(config, inputs.item_files()),
            inputs.files("log_files"),
            inputs.excluded_users(),
        )
        summary = read_events(config, log, read.items, excluded, workers, user_secret=_SECRET, with_examples=True)
        warnings = [*inputs.notes(*RAW_FILES), *read.warnings(), *summary.warnings()]
        start, eligible, labelling, segments = None, {"member": 0}, None, None
        if summary.events_kept:
            warehouse.put("items", read.items)
            shards = range(summary.shards)
            start = choose_start(warehouse, workers, config, shards)
            make_windows(warehouse, workers, config, shards, start)
            warnings += filter(None, [shortfall(config, start, summary.first_time, summary.last_time)])
            eligible = make_panels(warehouse, config)
            if config.users:
                warehouse.put("user_segments", read_segments(config, inputs.input("user_files"), _SECRET))
                segments = _segment_sizes(warehouse, config.cohorts.min_users)
            if config.taxonomy.label_items:
                counts = f"select *, viewers >= {config.items.min_viewers} as is_common from item_viewers"
                warehouse.rows(f"create table item_counts as {counts}")
                labelling = dataclasses.asdict(_labelling(project, warehouse, config.taxonomy.label_items))
            try:
                require_a_cohort(eligible["member"], config)
            except GistError as error:
                warnings.append(str(error))
    categories = config.taxonomy.categories or len(read.items["source_category"].drop_null().unique())
    affordable = affordable_epsilon(
        eligible["member"], config.privacy.delta, categories=categories, periods=periods(config)
    )
    if config.privacy.epsilon and config.privacy.epsilon < (affordable or math.inf):
        warnings.append(
            f"At privacy.epsilon = {config.privacy.epsilon:g} the noise will blur this log's histories. "
            f"Raise it{f' to {affordable:g}' if affordable else ''}, or use a larger log."
        )
    return {name: value for name, value in dataclasses.asdict(summary).items() if name not in ("shards", "notes")} | {
        "catalogue": read.counts,
        "example_text": next(iter(read.items["item_text"].drop_null()[:1].to_pylist()), None),
        "window_start": start and str(start),
        "eligible_users": sum(eligible.values()),
        "expected_cohorts": eligible["member"] // config.cohorts.min_users,
        "segments": segments,
        "files_outside_window": inputs.input("log_files").files_outside_span,
        "affordable_epsilon": affordable,
        "labelling": labelling,
        "warnings": warnings,
        "refusal": summary.refusal(config.events.max_bad_share),
    }


def _segment_sizes(warehouse: Warehouse, min_users: int) -> dict[str, int]:
    """Eligible users outside the control."""
    sizes = dict(
        warehouse.rows(
            "select segment, count(*) from panels left join user_segments using (user_key) "
            "where panel = 'member' and is_eligible group by all order by 2 desc, 1"
        )
    )
    own = {name: sizes[name] for name in large_segments(sizes, min_users)}
    return own | {OTHER: sum(sizes.values()) - sum(own.values())}


def _labelling(project: Project, warehouse: Warehouse, count: int) -> Estimate:
    config, kept = project.config, kept_version(project, None)
    items = warehouse.frame(statement("taxonomy/watched_items"))
    categories = config.taxonomy.categories
    if config.items.category:
        items = items.dropna(subset="source_category")
        categories = items["source_category"].nunique()
    commonest = items[items["is_common"]].sort_values("viewers", ascending=False, kind="stable")
    supplied = supplied_taxonomy(config, project.records / kept if kept else None, None)
    return estimate_labelling(
        commonest["item_text"].unique().tolist(),
        count=count,
        designs_them=not (supplied.taxonomy or config.items.category),
        categories=supplied.taxonomy.categories if supplied.taxonomy else categories,
        kept=read_verdicts(supplied.verdicts) if supplied.verdicts else {},
    )
