"""What a build would make of a log that `preview` has read: its window, its users and what they afford."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from gist_data.config import Config
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.pipeline.protection.choice import protection_kind
from gist_data.pipeline.protection.per_user import require_per_user
from gist_data.project.carrying import kept_version
from gist_data.project.folders import Project
from gist_data.project.raw_files import RawInputs
from gist_data.sources.events import LogSummary
from gist_data.sources.people import read_segments
from gist_data.synthesis.measure.accounting import affordable_epsilon, sigma_of
from gist_data.synthesis.measure.cohorts import MOST_COHORTS, members_a_cohort
from gist_data.synthesis.measure.items import COUNTS_SHARE
from gist_data.synthesis.measure.noise import SeededNoise
from gist_data.synthesis.measure.segments import COHORTS_A_SEGMENT
from gist_data.synthesis.measure.tastes import SHARES
from gist_data.synthesis.model import OTHER
from gist_data.synthesis.viewers import item_totals
from gist_data.synthesis.weights import item_weights
from gist_data.synthesis.windows import (
    FEWEST_MEMBERS,
    choose_start,
    make_panels,
    make_windows,
    periods,
    shortfall,
    too_few_users,
    users_by_day,
)
from gist_data.taxonomy.llm.estimate import Estimate, estimate_labelling
from gist_data.taxonomy.llm.verdicts import read_verdicts
from gist_data.taxonomy.tables import supplied_taxonomy
from gist_data.taxonomy.watched import watched_items


@dataclass
class Outlook:
    window_start: str | None = None
    eligible_users: int = 0
    expected_cohorts: int = 0
    releasable_items: int = 0
    releasable_share: float | None = None  # of the views, on items that would stand clear of the noise
    segments: dict[str, int] | None = None
    affordable_epsilon: float | None = None
    labelling: Estimate | None = None
    warnings: list[str] = field(default_factory=list)
    refusal: str | None = None


def outlook_of(
    project: Project, workers: Workers, inputs: RawInputs, items: pa.Table, log: LogSummary, *, user_secret: str
) -> Outlook:
    """Estimates what a build would find. It is only an estimate, since the project's key chooses the control."""
    config, outlook, shards = project.config, Outlook(), range(log.shards)
    if not log.events_kept:
        return outlook
    rho = protection_kind(config.privacy).rho_by_part(config.privacy)
    cohort_size = members_a_cohort(config.cohorts.min_users, sigma_of(SHARES["cohorts"] * rho["tastes"]))
    with Warehouse(engine=config.engine, spill=Path(workers.folder) / "spill") as warehouse:
        warehouse.put("items", items)
        by_day = users_by_day(workers, config, shards)
        start = choose_start(by_day, config)
        outlook.window_start = str(start) if start else None
        make_windows(warehouse, workers, config, shards, start)
        if cause := shortfall(by_day, config, start):
            outlook.warnings.append(f"A build would stop. {cause}")
        eligible = make_panels(warehouse, config)
        outlook.releasable_share = _count_items(warehouse, config, rho["items"])
        outlook.releasable_items = warehouse.value("select count(*) from item_counts where is_common")
        if config.users:
            warehouse.put_parts("user_segments", read_segments(config, inputs.input("user_files"), user_secret))
            outlook.segments = _segment_sizes(warehouse, max(COHORTS_A_SEGMENT * config.cohorts.min_users, cohort_size))
        if config.taxonomy.label_items:
            outlook.labelling = _labelling(project, warehouse, config.taxonomy.label_items)
    if eligible["member"] < FEWEST_MEMBERS:
        outlook.warnings.append(str(too_few_users("a build would stop", eligible["member"], FEWEST_MEMBERS, config)))
    outlook.eligible_users = sum(eligible.values())
    outlook.expected_cohorts = min(int(eligible["member"] / cohort_size), MOST_COHORTS)
    categories = config.taxonomy.categories or len(items["source_category"].drop_null().unique())
    affordable = affordable_epsilon(
        eligible["member"], config.privacy.delta, categories=categories, periods=periods(config)
    )
    outlook.affordable_epsilon = affordable
    if config.privacy.epsilon and config.privacy.epsilon < (affordable or math.inf):
        target = f" to {affordable:g}" if affordable else ""
        outlook.warnings.append(
            f"At privacy.epsilon = {config.privacy.epsilon:g} the noise will blur this log's histories. "
            f"Raise it{target}, or use a larger log."
        )
    if config.privacy.epsilon:
        try:
            require_per_user(config)
        except GistError as error:
            outlook.refusal = str(error)
    return outlook


def _count_items(warehouse: Warehouse, config: Config, rho: float) -> float | None:
    """Makes `item_counts` with made-up noise of the right size, and gives the share of views on common items."""
    rng = np.random.default_rng(0)
    noise, clipped_views = SeededNoise(rho, rng), item_totals(warehouse, "clipped_views", periods(config))
    noisy = noise.add_to(clipped_views.ravel(), COUNTS_SHARE).reshape(clipped_views.shape)
    weights = item_weights(noisy, noise.sigma(COUNTS_SHARE), min_viewers=config.items.min_viewers, rng=rng).max(axis=0)
    warehouse.put(
        "item_counts", pa.table({"item_key": range(len(weights)), "weight": weights, "is_common": weights > 0})
    )
    viewers = item_totals(warehouse, "all_viewers", periods(config)).sum(axis=0)
    return float(viewers[weights > 0].sum() / viewers.sum()) if viewers.any() else None


def _segment_sizes(warehouse: Warehouse, smallest: float) -> dict[str, int]:
    """Counts each segment's eligible users outside the control. Small segments are merged."""
    sizes = dict(
        warehouse.rows(
            "select segment, count(*) from panels left join user_segments using (user_key) "
            "where panel = 'member' and is_eligible group by all order by 2 desc, 1"
        )
    )
    large = {name: size for name, size in sizes.items() if name and name.casefold() != OTHER and size >= smallest}
    return large | {OTHER: sum(sizes.values()) - sum(large.values())}


def _labelling(project: Project, warehouse: Warehouse, count: int) -> Estimate:
    config, kept = project.config, kept_version(project)
    items = watched_items(warehouse).dropna(subset="item_text")
    categories = config.taxonomy.categories
    if config.items.category:
        items = items.dropna(subset="source_category")
        categories = items["source_category"].nunique()
    commonest = items[items["is_common"]].sort_values("viewers", ascending=False, kind="stable")
    supplied = supplied_taxonomy(config, project.record_folder(kept) if kept else None, None)
    return estimate_labelling(
        commonest["item_text"].unique().tolist(),
        count=count,
        designs_them=not (supplied.taxonomy or config.items.category),
        categories=supplied.taxonomy.categories if supplied.taxonomy else categories,
        kept=read_verdicts(supplied.verdicts) if supplied.verdicts else {},
    )
