"""Runs the privacy audit."""

from gist_data.audit.privacy import audit_privacy, worst_of
from gist_data.audit.sides import load_sides
from gist_data.pipeline.audits import STAGES_OF_THE_SIDES, audited_tables, rounded
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage
from gist_data.synthesis.windows import periods


def _compute(build: Build) -> Facts:
    rng = build.key.rng("privacy audit")
    windows = (load_sides(build.warehouse, period) for period in range(periods(build.config)))
    return rounded(worst_of([audit_privacy(sides, build.config.oracle, rng) for sides in windows]))


STAGE = Stage(
    name="privacy",
    asset="privacy",
    group="audits",
    description="Attacks on the histories, measured against the control. Failing blocks the release.",
    compute=_compute,
    upstream=("oracle", *STAGES_OF_THE_SIDES),
    settings=audited_tables,
)
