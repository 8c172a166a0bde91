"""`ui`."""

from typing import Annotated

import typer

from gist_data.cli.common import DEFAULT_CONFIG, ConfigPath, show


def ui(
    config: ConfigPath = DEFAULT_CONFIG,
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port to listen on.")] = 3000,
) -> None:
    """Serve the Dagster UI for this project, on localhost only."""
    from gist_data.api.dagster_ui import serve_ui
    from gist_data.project.folders import Project

    def announce(address: str) -> None:
        show(f"The Dagster UI is at {address}. Press Ctrl+C to stop it.")

    serve_ui(Project.open(config), port, on_ready=announce)
