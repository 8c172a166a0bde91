"""Runs the privacy audit."""

from gist_data.audit.privacy import audit_privacy
from gist_data.audit.sides import load_exposure
from gist_data.pipeline.audits import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.windows import periods


def _compute(build: Build) -> Facts:
    period_count = periods(build.config)
    exposure = load_exposure(build.warehouse, build.sides(*range(period_count)), period_count)
    return rounded(audit_privacy(exposure, build.config.oracle, build.key.rng("privacy audit")))


STAGE = Stage(
    name="privacy",
    asset="privacy",
    group="audits",
    description="Attacks on the histories, measured against the control. Failing blocks the release.",
    compute=_compute,
    upstream=("oracle", "windows", *STAGES_OF_THE_SIDES),
    settings=audited_tables,
)
