"""Turns a config of format 1 into today's. One that states no format is taken to be of format 1."""

from typing import Any

_DROPPED = {"cohorts": ("histories", "max_histories"), "panels": ("reference",), "privacy": ("block_inconclusive",)}


def migrated(document: dict[str, Any]) -> dict[str, Any]:
    """`cohorts.histories` was a number for each cohort, so only `max_histories` can stand for a total."""
    current = dict(document)
    if document.get("format_version", 1) == 1:
        current.setdefault("embedding", {})  # its default did not follow the labels, and kept categories depend on it
    # These go from any config, since one is often put together by hand from older ones.
    for section, dropped in _DROPPED.items():
        settings = document.get(section)
        if isinstance(settings, dict):
            current[section] = {name: value for name, value in settings.items() if name not in dropped}
            if section == "cohorts" and "max_histories" in settings:
                current[section].setdefault("total_histories", settings["max_histories"])
    return current
