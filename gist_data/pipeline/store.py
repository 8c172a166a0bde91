"""The stages that have been computed, kept in the warehouse beside their tables."""

import json
from dataclasses import dataclass
from typing import Any

from gist_data.engine.warehouse import Warehouse

Summary = dict[str, Any]  # what a stage found, as JSON: totals and verdicts, never a row or a user


@dataclass(frozen=True)
class StoredStage:
    fingerprint: str
    summary: Summary
    warnings: list[str]


class StageStore:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        warehouse.rows(
            "create table if not exists stored_stages "
            "(name varchar primary key, fingerprint varchar, summary json, warnings varchar[])"
        )

    def find(self, name: str) -> StoredStage | None:
        rows = self._warehouse.rows(
            "select fingerprint, summary, warnings from stored_stages where name = $name", name=name
        )
        if not rows:
            return None
        [(fingerprint, summary, warnings)] = rows
        return StoredStage(fingerprint, json.loads(summary), warnings)

    def summary(self, name: str) -> Summary:
        """The stage must have been brought up to date before."""
        return json.loads(self._warehouse.value("select summary from stored_stages where name = $name", name=name))

    def forget(self, name: str) -> None:
        self._warehouse.rows("delete from stored_stages where name = $name", name=name)

    def put(self, name: str, stage: StoredStage) -> None:
        self._warehouse.rows(
            "insert into stored_stages values ($name, $fingerprint, $summary, $warnings)",
            name=name,
            fingerprint=stage.fingerprint,
            summary=json.dumps(stage.summary),
            warnings=stage.warnings,
        )
