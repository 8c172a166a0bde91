"""The suites that a team keeps beside its config."""

from pathlib import Path

from gist_data.errors import GistError, suggest
from gist_data.pipeline.checks.suites import SUITES
from gist_data.project.folders import Project

_FOLDER = "gist_expectations"


def team_suite_file(project: Project, name: str) -> Path | None:
    """A file of any other name is refused. It would never be run, while its owners took it for a guard."""
    allowed = [f"{suite.name}.json" for suite in SUITES.values() if suite.team_table]
    files = {path.name.casefold(): path for path in (project.config_path.parent / _FOLDER).glob("[!.]*")}
    for file_name, path in files.items():
        if file_name not in allowed and not file_name.endswith(".md"):
            raise GistError(
                f"{path} would never be run, since a suite is named for its table: {', '.join(allowed)}. "
                f"Rename or move it. {suggest(file_name, allowed)}"
            )
    return files.get(f"{name}.json")
