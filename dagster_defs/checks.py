"""The suites and the audits' verdicts, as asset checks."""

from collections.abc import Callable, Iterator
from functools import partial

import dagster as dg

from dagster_defs.names import Names
from dagster_defs.steps import step
from gist_data.display.progress import warn
from gist_data.errors import CheckFailedError
from gist_data.pipeline.build import Build
from gist_data.pipeline.checks.gates import Verdict, check_audit, check_suite, check_variety
from gist_data.pipeline.checks.suites import SUITES, Suite
from gist_data.pipeline.stages import AUDITS


def all_checks(names: Names) -> list[dg.AssetChecksDefinition]:
    suites = [
        _check(
            names,
            suite.stage,
            f"{suite.name}_suite",
            _description(suite),
            partial(check_suite, name=suite.name),
            blocking=True,
        )
        for suite in SUITES.values()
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


def _description(suite: Suite) -> str:
    yours = f", and your own gist_expectations/{suite.name}.json if there is one" if suite.team_table else ""
    return f"Great Expectations: expectations/{suite.name}.json{yours}."


def _check(
    names: Names, stage: str, name: str, description: str, judge: Callable[[Build], Verdict], *, blocking: bool
) -> dg.AssetChecksDefinition:
    spec = dg.AssetCheckSpec(name, asset=names.asset(stage), description=description, blocking=blocking)

    @dg.multi_asset_check(
        specs=[spec], name=spec.get_python_identifier(), required_resource_keys={names.resource}, pool=names.pool
    )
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
