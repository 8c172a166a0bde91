"""The names of one project's definitions. All start with the project's name, so several fit in one deployment."""

import re
from dataclasses import dataclass
from typing import Any

import dagster as dg

from gist_data.config import StandingModel


@dataclass(frozen=True)
class Names:
    project: str

    @property
    def prefix(self) -> str:
        return re.sub(r"[^A-Za-z0-9]", "_", self.project)

    def of(self, word: str) -> str:
        return f"{self.prefix}_{word}"

    def asset(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, name])

    def model_asset(self, model: StandingModel) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, "models", model.asset_name])

    @property
    def resource(self) -> str:
        return f"gist_{self.of('build')}"

    @property
    def pool(self) -> str:
        """Every step that opens the project's DuckDB file is in it, since that file has one writer."""
        return self.of("duckdb")

    @property
    def by_version(self) -> dict[str, Any]:
        """The arguments that every asset with one partition a version takes."""
        return {"pool": self.pool, "partitions_def": self.versions, "required_resource_keys": {self.resource}}

    @property
    def versions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.of("versions"))
