"""What must hold before anything is published. Dagster shows these as checks, and publishing asks them again itself."""

from dataclasses import dataclass

from gist_data.audit.expectations import SuiteResult
from gist_data.errors import CheckFailedError
from gist_data.pipeline.build import Build
from gist_data.pipeline.checks.suites import SUITES, Suite
from gist_data.pipeline.checks.team_suites import team_suite_file
from gist_data.release.remedies import LESS_EXPOSURE
from gist_data.storage.files import bundled

_FEWEST_CATEGORIES_IN_USE, _LARGEST_SHARE_OF_HISTORIES = 8, 0.6
_FOR_A_SERIES = (
    "These users have been in as many releases as can be shown to be safe. Build further ones under privacy.epsilon. "
    "If an earlier one was never given out, remove it with `gist-data withdraw VERSION`."
)


@dataclass(frozen=True)
class Verdict:
    has_passed: bool
    blocks: bool
    message: str

    @classmethod
    def passing(cls, message: str) -> "Verdict":
        return cls(has_passed=True, blocks=False, message=message)

    @classmethod
    def warning(cls, message: str) -> "Verdict":
        return cls(has_passed=False, blocks=False, message=message)

    @classmethod
    def blocking(cls, message: str) -> "Verdict":
        return cls(has_passed=False, blocks=True, message=message)


def require_all(build: Build) -> None:
    for name in SUITES:
        _require(check_suite(build, name))
    _require(check_audit(build, "privacy"))


def check_suite(build: Build, name: str) -> Verdict:
    """Our suite of that name, and the team's if it has one."""
    if name not in build.validator.results:
        build.validator.results[name] = _run_suites(build, SUITES[name])
        if len(build.validator.results) == len(SUITES):
            build.validator.write_data_docs()  # now, since the audits may still be running
    results = build.validator.results[name]
    for result in results:
        if result.failures:
            hint = " If a table was edited, build with --fresh." if result.suite == name else ""
            return Verdict.blocking(
                f"The {result.suite} check failed, so nothing was released. These do not hold: "
                f"{'; '.join(result.failures)}. See {build.project.work / 'data_docs' / 'index.html'}.{hint}"
            )
    of_the_team = f", and so do your own {results[1].expectations}" if results[1:] else ""
    return Verdict.passing(f"All {results[0].expectations} expectations hold{of_the_team}.")


def check_audit(build: Build, audit: str) -> Verdict:
    """Only a pass of the privacy audit is published, unless there is a guarantee. The other audits only warn."""
    summary = build.summary(audit)
    message = f"{audit.capitalize()} verdict: {summary['verdict'].replace('_', ' ')}. {summary['reason']}"
    if summary["verdict"] == "pass":
        return Verdict.passing(message)
    if audit != "privacy":
        return Verdict.warning(message)
    if build.protection.is_guaranteed:
        return Verdict.warning(f"{message} The guarantee holds regardless; a lower privacy.epsilon tightens it.")
    fix = LESS_EXPOSURE if summary["this_release"]["failure"] else _FOR_A_SERIES
    return Verdict.blocking(f"{message} Nothing was released. {fix}")


def check_variety(build: Build) -> Verdict:
    """Warns when the same guess would do for most histories."""
    build.ensure("oracle")
    shares = build.warehouse.rows(
        "select category_name, count(*) / $histories from oracle join categories using (category_id) "
        "where period = 0 group by all order by 2 desc, 1",
        histories=build.summary("histories")["histories"],
    )
    if len(shares) < _FEWEST_CATEGORIES_IN_USE:
        cause = f"only {len(shares)} of its categories are anyone's interest"
    else:
        commonest, share = shares[0]
        if share <= _LARGEST_SHARE_OF_HISTORIES:
            return Verdict.passing(f"{len(shares)} categories are in use, none in over {share:.0%} of histories.")
        cause = f"'{commonest}' is an interest of {share:.0%} of the histories"
    fix = _how_to_get_variety(build)
    if build.config.taxonomy.label_items:
        fix += " If `gist-data taxonomy` shows most items in a few categories, use a stronger model in [taxonomy.llm]."
    return Verdict.warning(f"This benchmark can hardly tell users apart: {cause}. {fix}")


def _require(verdict: Verdict) -> None:
    if verdict.blocks:
        raise CheckFailedError(verdict.message)


def _run_suites(build: Build, suite: Suite) -> list[SuiteResult]:
    team_file = team_suite_file(build.project, suite.name)
    build.ensure(suite.stage)
    our_file = bundled("expectations") / f"{suite.name}.json"
    results = [build.validator.validate(suite.name, our_file, suite.table(build), suite.parameters(build))]
    if team_file and suite.team_table:
        results.append(build.validator.validate(f"team_{suite.name}", team_file, suite.team_table(build), {}))
    return results


def _how_to_get_variety(build: Build) -> str:
    config, categories = build.config, build.summary("taxonomy")["categories"]
    has_few_histories = build.summary("histories")["histories"] < 3 * _FEWEST_CATEGORIES_IN_USE
    if has_few_histories and categories >= _FEWEST_CATEGORIES_IN_USE:
        return "There are few histories: raise cohorts.total_histories."
    if config.items.category:
        return "Name a finer column in items.category, or remove it to have categories found."
    if config.taxonomy.path:
        return "Split the broad categories of taxonomy.path."
    finer = f"taxonomy.categories = {max(2 * categories, 3 * _FEWEST_CATEGORIES_IN_USE)}"
    return f"Remove taxonomy.keep and set {finer}." if config.taxonomy.keep and build.kept_version else f"Set {finer}."
