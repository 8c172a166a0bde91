"""What a build would make of a log that `preview` has read: its window, its users and what they afford."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.errors import GistError
from gist_data.pipeline.project import Project
from gist_data.pipeline.raw_files import RawInputs
from gist_data.pipeline.records import kept_version
from gist_data.sources.events import LogSummary
from gist_data.sources.people import read_segments
from gist_data.synthesis.guarantee.accounting import affordable_epsilon
from gist_data.synthesis.segments import large_segments
from gist_data.synthesis.statistics import OTHER
from gist_data.synthesis.windows import choose_start, make_panels, make_windows, periods, require_a_cohort, shortfall
from gist_data.taxonomy.llm.estimate import Estimate, estimate_labelling
from gist_data.taxonomy.llm.verdicts import read_verdicts
from gist_data.taxonomy.tables import supplied_taxonomy


@dataclass
class Outlook:
    window_start: str | None = None
    eligible_users: int = 0
    expected_cohorts: int = 0
    segments: dict[str, int] | None = None
    affordable_epsilon: float | None = None
    labelling: Estimate | None = None
    warnings: list[str] = field(default_factory=list)
    refusal: str | None = None


def outlook_of(
    project: Project, workers: Workers, inputs: RawInputs, items: pa.Table, log: LogSummary, *, user_secret: str
) -> Outlook:
    """An estimate, since the project's key chooses the control."""
    config, outlook, shards = project.config, Outlook(), range(log.shards)
    if not log.events_kept:
        return outlook
    with Warehouse(engine=config.engine, spill=Path(workers.folder) / "spill") as warehouse:
        warehouse.put("items", items)
        start = choose_start(warehouse, workers, config, shards)
        outlook.window_start = start and str(start)
        make_windows(warehouse, workers, config, shards, start)
        outlook.warnings += filter(None, [shortfall(config, start, log.first_time, log.last_time)])
        eligible = make_panels(warehouse, config)
        if config.users:
            warehouse.put("user_segments", read_segments(config, inputs.input("user_files"), user_secret))
            outlook.segments = _segment_sizes(warehouse, config.cohorts.min_users)
        if config.taxonomy.label_items:
            counts = f"select *, viewers >= {config.items.min_viewers} as is_common from item_viewers"
            warehouse.rows(f"create table item_counts as {counts}")
            outlook.labelling = _labelling(project, warehouse, config.taxonomy.label_items)
    try:
        require_a_cohort(eligible["member"], config)
    except GistError as error:
        outlook.warnings.append(str(error))
    outlook.eligible_users = sum(eligible.values())
    outlook.expected_cohorts = eligible["member"] // config.cohorts.min_users
    categories = config.taxonomy.categories or len(items["source_category"].drop_null().unique())
    outlook.affordable_epsilon = affordable = affordable_epsilon(
        eligible["member"], config.privacy.delta, categories=categories, periods=periods(config)
    )
    if config.privacy.epsilon and config.privacy.epsilon < (affordable or math.inf):
        outlook.warnings.append(
            f"At privacy.epsilon = {config.privacy.epsilon:g} the noise will blur this log's histories. "
            f"Raise it{f' to {affordable:g}' if affordable else ''}, or use a larger log."
        )
    return outlook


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
