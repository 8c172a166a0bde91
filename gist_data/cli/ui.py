"""`ui`."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from typing import Annotated

import typer

from gist_data.cli.common import DEFAULT_CONFIG, ConfigPath, show
from gist_data.display.progress import say
from gist_data.errors import GistError

_HOST = "127.0.0.1"
_SECONDS_TO_STOP = 15


def ui(config: ConfigPath = DEFAULT_CONFIG, port: Annotated[int, typer.Option(min=1, max=65_535)] = 3000) -> None:
    """Open the Dagster UI for this project, on loopback."""
    from gist_data.project.folders import Project

    project = Project.open(config)
    if _is_listening(port):
        raise GistError(f"Port {port} is in use. Choose another with --port.")
    say("Starting Dagster")
    from dagster_defs.instance import open_instance

    open_instance(project).dispose()
    log = project.private / "ui.log"
    environment = os.environ | {"DAGSTER_HOME": str(project.dagster_home), "GIST_DATA_CONFIG": str(project.config_path)}
    command = [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        "-m",
        "dagster_defs.location",
        "--host",
        _HOST,
        "--port",
        str(port),
    ]
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with log.open("w") as output:
        # Its own process group, since Dagster's children can outlive it.
        server = subprocess.Popen(
            command, env=environment, cwd=project.private, stdout=output, stderr=output, start_new_session=True
        )
    try:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.2)
        if server.poll() is None:
            show(f"The Dagster UI is at http://{_HOST}:{port}/asset-groups. Press Ctrl+C to stop it.")
        server.wait()
        raise GistError(f"Dagster stopped. Its log is {log}.")
    except KeyboardInterrupt:
        server.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(_SECONDS_TO_STOP)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
