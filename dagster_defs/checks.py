"""The suites and the audits' verdicts, as asset checks."""

from collections.abc import Callable, Iterator
from functools import partial

import dagster as dg

from dagster_defs.resources import Names
from dagster_defs.steps import step
from gist_data.display.progress import warn
from gist_data.errors import CheckFailedError
from gist_data.pipeline.build import Build
from gist_data.pipeline.gates import SUITE_STAGES, Verdict, check_audit, check_suite, check_variety
from gist_data.pipeline.stages import AUDITS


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
    spec = dg.AssetCheckSpec(name, asset=names.stage(stage), description=description, blocking=blocking)

    @dg.multi_asset_check(specs=[spec], name=spec.get_python_identifier(), required_resource_keys={names.resource})
    def check(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        with step(names, context) as build:
            verdict = judge(build)
            is_only_a_warning = not verdict.has_passed and not verdict.blocks
            if is_only_a_warning:
                warn(verdict.message)
            yield dg.AssetCheckResult(
                passed=verdict.has_passed,
                severity=dg.AssetCheckSeverity.WARN if is_only_a_warning else dg.AssetCheckSeverity.ERROR,
                description=verdict.message,
            )
            if verdict.blocks:  # Dagster's own failure would only name the check
                raise CheckFailedError(verdict.message)

    return check
