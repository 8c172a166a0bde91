"""What the audits' stages share."""

from typing import Any

from gist_data.pipeline.build import Build

STAGES_OF_THE_SIDES = ("history_events", "sampled_events", "pool_items", "categories", "items")
_DECIMALS = 4


def audited_tables(build: Build) -> Any:
    """A checksum of their rows, so that a stored audit vouches only for these. It never leaves this machine."""
    return [
        build.warehouse.rows(f"select count(*), sum(hash(whole_row)) from {table} as whole_row")
        for table in ("history_events", "sampled_events")
    ]


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: rounded(own) for name, own in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return round(value, _DECIMALS) if isinstance(value, float) else value
