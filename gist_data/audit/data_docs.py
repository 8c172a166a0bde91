"""The front page of the Data Docs. Great Expectations' own is empty without scripts from the internet."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gist_data.display.pages import render
from gist_data.storage.files import read_json, write_text

_TRACKED_LOGO = re.compile(r"<img[^>]*great-expectations-web-assets[^>]*>")  # its address reports each visit
_EXAMPLES = 5


@dataclass(frozen=True)
class _Expectation:
    description: str
    holds: bool
    found: str


@dataclass(frozen=True)
class _Suite:
    name: str
    holds: bool
    page: str  # relative to the front page
    expectations: list[_Expectation]


def finish_site(site: Path, stored_results: Path) -> None:
    """Call it once Great Expectations has written the site from the results in that folder."""
    for page in site.rglob("*.html"):
        page.write_text(_TRACKED_LOGO.sub("", page.read_text(encoding="utf-8")), encoding="utf-8")
    suites = [_suite(path, stored_results) for path in stored_results.rglob("*.json")]
    failed_first = sorted(suites, key=lambda suite: (suite.holds, suite.name))
    write_text(site / "index.html", render("checks.html", suites=failed_first))


def name_of(description: str | None, kind: str, column: str | None) -> str:
    return description or (f"{kind} on {column}" if column else kind)


def _suite(path: Path, stored_results: Path) -> _Suite:
    stored = read_json(path)
    page = "validations" / path.relative_to(stored_results).with_suffix(".html")
    expectations = sorted(map(_expectation, stored["results"]), key=lambda expectation: expectation.holds)
    return _Suite(stored["suite_name"], stored["success"], page.as_posix(), expectations)


def _expectation(stored: dict[str, Any]) -> _Expectation:
    config = stored["expectation_config"]
    description = name_of(config.get("description"), config["type"], config["kwargs"].get("column"))
    return _Expectation(description, stored["success"], _found(stored["result"]))


def _found(result: dict[str, Any]) -> str:
    if "observed_value" in result:
        return f"Found {result['observed_value']}"
    if "unexpected_count" not in result:
        return "The check could not run"
    count = f"{result['unexpected_count']:,} of {result['element_count']:,} rows fail"
    examples = ", ".join(map(str, result.get("partial_unexpected_list", [])[:_EXAMPLES]))
    return f"{count}, such as {examples}" if examples else count
