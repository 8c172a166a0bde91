"""The suites and the audits' verdicts, as asset checks."""

from collections.abc import Callable
from functools import partial

import dagster as dg

from dagster_defs.resources import Names
from gist_data.pipeline.audits import AUDITS
from gist_data.pipeline.build import Build
from gist_data.pipeline.gates import SUITE_STAGES, Verdict, check_audit, check_suite, check_variety


def all_checks(names: Names) -> list[dg.AssetChecksDefinition]:
    suites = [
        _check(
            names,
            stage,
            f"{suite}_suite",
            f"Great Expectations: expectations/{suite}.json.",
            partial(check_suite, suite=suite),
            blocking=True,
        )
        for suite, stage in SUITE_STAGES.items()
    ]
    audits = [
        _check(
            names,
            audit,
            "verdict",
            f"The {audit} audit passes.",
            partial(check_audit, audit=audit),
            blocking=audit == "privacy",
        )
        for audit in AUDITS
    ]
    variety = _check(names, "oracle", "variety", "The interests tell histories apart.", check_variety, blocking=False)
    return [*suites, *audits, variety]


def _check(
    names: Names, stage: str, name: str, description: str, judge: Callable[[Build], Verdict], *, blocking: bool
) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=names.asset(stage),
        name=name,
        description=description,
        blocking=blocking,
        required_resource_keys={names.resource},
    )
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        verdict = judge(names.build(context))
        is_only_a_warning = not verdict.has_passed and not verdict.blocks
        return dg.AssetCheckResult(
            passed=verdict.has_passed,
            severity=dg.AssetCheckSeverity.WARN if is_only_a_warning else dg.AssetCheckSeverity.ERROR,
            description=verdict.message,
        )

    return check
