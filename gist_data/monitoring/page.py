"""Writes the trend as a page and as JSON, above the releases' results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gist_data.display.pages import render
from gist_data.monitoring.budget import budget_in_words
from gist_data.monitoring.chart import Entries, chart_of
from gist_data.monitoring.points import is_baseline
from gist_data.monitoring.trend import Trend
from gist_data.storage.files import write_json, write_text

_MOST_CHARTED_SEGMENTS = 6
_FARTHEST_CHARTED_BASELINE = 0.2  # below the lowest model or the strongest baseline


@dataclass(frozen=True)
class Finding:
    version: str
    verdict: str
    names: list[str]
    reason: str


def write_trend(trend: Trend) -> Path:
    """Returns the page's path."""
    document, folder = trend.document, trend.project.results
    lines = {name: entries for name, entries in document["models"].items() if entries}
    setups: dict[str, dict[str, Entries]] = {}
    for name, entries in lines.items():
        setups.setdefault(entries[-1]["setup"], {})[name] = entries
    page = render(
        "trend.html",
        **document,
        setups=setups,
        segments={name: _segment_lines(entries) for name, entries in lines.items() if not is_baseline(name)},
        findings=findings_in(document),
        budget_in_words=budget_in_words,
        chart_of=chart_of,
        without_weak_baselines=_without_weak_baselines,
        most_charted_segments=_MOST_CHARTED_SEGMENTS,
    )
    write_json(folder / "trend.json", document)
    write_text(folder / "trend.html", page)
    return folder / "trend.html"


def findings_in(document: dict[str, Any]) -> list[Finding]:
    """Lists every break and every clear change, oldest first. Lines that break for one reason share a finding."""
    names: dict[tuple[str, str, str], list[str]] = {}
    for name, entries in document["models"].items():
        for entry in entries:
            if (change := entry["change"]) and change["verdict"] != "no_difference":
                names.setdefault((entry["version"], change["verdict"], change["reason"]), []).append(name)
    findings = [Finding(version, verdict, sharing, reason) for (version, verdict, reason), sharing in names.items()]
    return sorted(findings, key=lambda finding: document["versions"].index(finding.version))


def _without_weak_baselines(lines: dict[str, Entries]) -> dict[str, Entries]:
    """Those that lie far below the rest would flatten the chart."""
    best = {name: max(entry["score"] for entry in entries) for name, entries in lines.items()}
    strongest = max((score for name, score in best.items() if is_baseline(name)), default=1)
    lowest = min([strongest, *(score for name, score in best.items() if not is_baseline(name))])
    return {name: entries for name, entries in lines.items() if best[name] >= lowest - _FARTHEST_CHARTED_BASELINE}


def _segment_lines(entries: Entries) -> dict[str, Entries]:
    """A segment's line breaks where the model's does. It gets no verdict of its own."""
    lines: dict[str, list[dict[str, Any]]] = {}
    last_break = None
    latest_break_of: dict[str, Any] = {}
    for entry in entries:
        if entry["change"] and entry["change"]["verdict"] == "not_comparable":
            last_break = entry["change"]
        for segment, figures in entry["segments"].items():
            is_broken = latest_break_of.get(segment, last_break) is not last_break
            latest_break_of[segment] = last_break
            point = figures | {"version": entry["version"], "change": last_break if is_broken else None}
            lines.setdefault(segment, []).append(point)
    return dict(sorted(lines.items()))
