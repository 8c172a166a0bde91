"""Turns a config of format 1 into today's. Configs are edited by hand, so their stated format is not relied on."""

from typing import Any

_DROPPED = {"cohorts": ("histories", "max_histories"), "panels": ("reference",), "privacy": ("block_inconclusive",)}


def migrated(document: dict[str, Any]) -> dict[str, Any]:
    """`cohorts.histories` was a number for each cohort, so only `max_histories` can stand for a total."""
    today = dict(document)
    for section, dropped in _DROPPED.items():
        if isinstance(settings := document.get(section), dict):
            today[section] = {name: value for name, value in settings.items() if name not in dropped}
            if section == "cohorts" and "max_histories" in settings:
                today[section].setdefault("total_histories", settings["max_histories"])
    return today
