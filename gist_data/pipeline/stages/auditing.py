"""What the audits' stages share."""

from typing import Any

from gist_data.pipeline.stage import StageInputs

STAGES_OF_THE_SIDES = ("histories", "samples", "item_pools", "taxonomy", "items")
_DECIMALS = 4


def audited_tables(inputs: StageInputs) -> Any:
    """Checksums the audited tables, so that a stored audit vouches only for these rows.

    The checksum never leaves this machine.
    """
    return [
        inputs.warehouse.rows(f"select count(*), sum(hash(whole_row)) from {table} as whole_row")
        for table in ("history_events", "sampled_events")
    ]


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: rounded(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return round(value, _DECIMALS) if isinstance(value, float) else value
