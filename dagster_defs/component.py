"""A project as a Dagster component, which `dg` users add with a few lines of YAML."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from dagster_defs.factory import definitions


class GistDataComponent(dg.Component, dg.Model, dg.Resolvable):
    """The assets, checks, jobs, schedule and sensors of one gist-data project."""

    config_path: str = Field(
        description="The project's gist.toml, from the root of the Dagster project.", examples=["gist.toml"]
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return definitions(context.project_root / Path(self.config_path).expanduser())
