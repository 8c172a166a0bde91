"""What must hold before anything is published. Dagster shows these as checks, and publishing asks them again itself."""

from dataclasses import dataclass

import pandas as pd

from gist_data.audit.expectations import SUITES
from gist_data.engine.warehouse import statement
from gist_data.errors import CheckFailedError
from gist_data.pipeline.build import Build
from gist_data.release.remedies import LESS_EXPOSURE
from gist_data.synthesis.labels import compute_oracle
from gist_data.synthesis.windows import EPOCH, NOMINAL_START

# The last stage whose tables each suite covers.
SUITE_STAGES = {
    "events": "events",
    "items": "pool_items",
    "taxonomy": "categories",
    "cohorts": "cohorts",
    "histories": "oracle",
    "splits": "splits",
}
_FEWEST_CATEGORIES_IN_USE, _LARGEST_SHARE_OF_HISTORIES = 8, 0.6
_FOR_A_SERIES = (
    "These users have been in as many releases as can be shown to be safe. Build further ones under privacy.epsilon. "
    "If an earlier one was never given out, delete it and its folder in {}."
)
_CONTACT_PATTERN = r"[A-Za-z0-9_.+-]+@[A-Za-z0-9-]+\.[A-Za-z0-9-]+|https?://[!-~]"


@dataclass(frozen=True)
class Verdict:
    has_passed: bool
    blocks: bool
    message: str


def check_suite(build: Build, suite: str) -> Verdict:
    build.ensure(SUITE_STAGES[suite])
    result = build.validator.results.get(suite) or build.validator.validate(suite, _summary(build, suite))
    if not result.failures:
        return Verdict(True, False, f"All {result.expectations} expectations hold.")
    return Verdict(
        False,
        True,
        f"The {suite} check failed, so nothing was released. These do not hold: {'; '.join(result.failures)}. "
        f"See {build.project.work / 'data_docs' / 'index.html'}. If a table was edited, build with --fresh.",
    )


def check_audit(build: Build, audit: str) -> Verdict:
    """Only a pass of the privacy audit is published, unless there is a guarantee. The other audits only warn."""
    facts = build.facts(audit)
    verdict, message = (
        facts["verdict"],
        f"{audit.capitalize()} verdict: {facts['verdict'].replace('_', ' ')}. {facts['reason']}",
    )
    if audit != "privacy" or verdict == "pass":
        return Verdict(verdict == "pass", False, message)
    if build.protection.is_guaranteed:
        return Verdict(False, False, f"{message} The guarantee holds regardless; a lower privacy.epsilon tightens it.")
    fix = LESS_EXPOSURE if facts["this_release"]["failure"] else _FOR_A_SERIES.format(build.project.records)
    return Verdict(False, True, f"{message} Nothing was released. {fix}")


def check_variety(build: Build) -> Verdict:
    """Warns when the same guess would do for most histories."""
    histories = build.facts("history_events")["histories"]
    build.ensure("oracle")
    shares = build.warehouse.rows(
        "select category_name, count(*) / $histories from oracle join categories using (category_id) "
        "where period = 0 group by all order by 2 desc, 1",
        histories=histories,
    )
    if len(shares) < _FEWEST_CATEGORIES_IN_USE:
        cause = f"only {len(shares)} of its categories are anyone's interest"
    elif shares[0][1] > _LARGEST_SHARE_OF_HISTORIES:
        cause = f"'{shares[0][0]}' is an interest of {shares[0][1]:.0%} of the histories"
    else:
        return Verdict(
            True, False, f"{len(shares)} categories are in use, none in over {shares[0][1]:.0%} of histories."
        )
    fix = _how_to_get_variety(build)
    if build.config.taxonomy.label_items:
        fix += " If `gist-data taxonomy` shows most items in a few categories, use a stronger model in [taxonomy.llm]."
    return Verdict(False, False, f"This benchmark can hardly tell users apart: {cause}. {fix}")


def _how_to_get_variety(build: Build) -> str:
    config, categories = build.config, build.facts("categories")["categories"]
    if build.facts("history_events")["histories"] < 3 * _FEWEST_CATEGORIES_IN_USE <= 3 * categories:
        return "There are few histories: raise cohorts.total_histories."
    if config.items.category:
        return "Name a finer column in items.category, or remove it to have categories found."
    if config.taxonomy.path:
        return "Split the broad categories of taxonomy.path."
    finer = f"taxonomy.categories = {max(2 * categories, 3 * _FEWEST_CATEGORIES_IN_USE)}"
    return f"Remove taxonomy.keep and set {finer}." if build.kept_version else f"Set {finer}."


def require_all(build: Build) -> None:
    for verdict in (check_suite(build, suite) for suite in SUITES):
        if verdict.blocks:
            raise CheckFailedError(verdict.message)
    if (verdict := check_audit(build, "privacy")).blocks:
        raise CheckFailedError(verdict.message)


def _summary(build: Build, suite: str) -> pd.DataFrame:
    config, warehouse = build.config, build.warehouse
    if suite == "events":
        items = warehouse.value("select count(*) from items")
        shards = build.workers.query(
            "checks/events", build.shards, items=items, has_times=bool(config.events.time)
        ).to_pandas()
        return shards.assign(unaccounted_rows=shards["events"].sum() - build.facts("events")["events_kept"])
    arguments = {
        "min_users": config.cohorts.min_users,
        "min_events": config.cohorts.min_events,
        "contact_pattern": _CONTACT_PATTERN,
    }
    if suite == "histories":
        arguments |= {
            "recomputed_oracle": compute_oracle(warehouse, "history_events", config.oracle),
            "first_second": 86_400 * ((build.window_start or NOMINAL_START) - EPOCH).days,
            "window_seconds": 86_400 * config.window.days,
        }
    return warehouse.frame(statement(f"checks/{suite}"), **arguments)
