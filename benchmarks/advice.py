"""Builds from real logs, follows each piece of advice that the audits give, and shows what it changed."""

import os
import re
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.builds import project_of
from benchmarks.common import benchmark_key, parser, print_table
from gist_data.pipeline.build import open_build
from gist_data.project.folders import Project
from gist_data.project.request import Request

GUARANTEE = {"privacy.epsilon": 2, "privacy.budget": 100}
CASES = [
    ("amazon-beauty", {"items.min_viewers": 60}),
    ("mind-histories", GUARANTEE),
    ("movietweetings", {"window.days": 3}),
    ("movietweetings", {"taxonomy.categories": 160}),
    ("movietweetings", GUARANTEE),
    ("movietweetings", {"cohorts.min_events": 30}),
]
SETTING = re.compile(r"[Ss]et ([a-z_]+\.[a-z_]+) = ([\w.]*\w)")


def audited(name: str, settings: dict[str, Any], folder: Path) -> dict[str, dict[str, Any]]:
    """Returns the row of each measure. Validity's figure is its mean gap."""
    path = project_of(name, folder / f"advice-{name}").config_path
    config: Any = tomlkit.parse(path.read_text())
    for setting, value in settings.items():
        section, key = setting.split(".")
        config.setdefault(section, {})[key] = value
    path.write_text(tomlkit.dumps(config))
    with open_build(Project.open(path), Request()) as build:
        validity = build.summary("validity")
        return build.summary("fidelity")["measures"] | {"validity": validity | {"synthetic": validity.get("mean_gap")}}


def main() -> None:
    folder = parser(__doc__).parse_args().folder
    os.environ["GIST_DATA_KEY"] = benchmark_key(0)
    rows = []
    for name, settings in CASES:
        before, followed = audited(name, settings, folder), {}
        for measure, row in before.items():
            if change := SETTING.search(row.get("advice", "")):
                if change.groups() not in followed:
                    followed[change.groups()] = audited(name, settings | {change[1]: tomlkit.value(change[2])}, folder)
                after = followed[change.groups()].get(measure, {})
                case = ", ".join([name, *(f"{key} = {value}" for key, value in settings.items())])
                rows.append(
                    [case, measure, row["advice"], row["synthetic"], after.get("synthetic"), after.get("verdict")]
                )
    print_table(["Build", "Warning", "Advice", "Distance", "After following it", "Verdict"], rows)


if __name__ == "__main__":
    main()
