"""Builds of the demo and the real logs under several keys, kept on disk so that benchmarks share their stages."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import DATA, ROOT, parser
from gist_data.demo.platform import FIRST_DAY, write_platform
from gist_data.pipeline.build import Build, Request, open_build
from gist_data.pipeline.project import Project
from gist_data.pipeline.stages import STAGES

DATA_SETS = ("demo", "movietweetings", "mind-histories", "amazon-beauty")


def parse_options(description: str | None) -> argparse.Namespace:
    arguments = parser(description)
    arguments.add_argument("data_sets", nargs="*", default=DATA_SETS)
    arguments.add_argument("--keys", type=int, default=5)
    arguments.add_argument("--epsilon", type=float, help="build under this guarantee")
    arguments.add_argument("--users", type=int, help="with --epsilon, how many of the demo's 4,000 users to keep")
    arguments.add_argument("--public", action="store_true", help="with items.min_viewers = 0")
    return arguments.parse_args()


def builds_of(name: str, options: argparse.Namespace) -> Iterator[Build]:
    """One for each key."""
    kind = f"{name}-{options.epsilon}-{options.users}-{options.public}"
    for key in range(options.keys):
        os.environ["GIST_DATA_KEY"] = f"benchmark key {key}".ljust(32, ".")
        project = _with_changes(project_of(name, options.folder / kind / str(key)), options)
        with open_build(project, Request(), STAGES) as build:
            yield build


def project_of(name: str, folder: Path) -> Project:
    if name == "demo":
        return Project.open(write_platform(folder).config_path)
    folder.mkdir(parents=True, exist_ok=True)
    example = (ROOT / "examples" / f"{name}.toml").read_text()
    (folder / "gist.toml").write_text(example.replace("../../shared/data", str(DATA)))
    return Project.open(folder / "gist.toml")


def _with_changes(project: Project, options: argparse.Namespace) -> Project:
    """Under a guarantee it has one window."""
    config, changes = project.config, {}
    if options.epsilon:
        start = FIRST_DAY.date() if config.events.time and config.window.align == "calendar" else None
        changes = {"privacy": {"epsilon": options.epsilon, "budget": 1_000}, "window": {"start": start, "next": False}}
        if options.users and start:
            changes["events"] = {"query": f"from source where md5_number(uid) % 4000 < {options.users}"}
    if options.public:
        changes["items"] = {"min_viewers": 0}
    sections = {name: getattr(config, name).model_copy(update=change) for name, change in changes.items()}
    return Project(project.config_path, config.model_copy(update=sections))
