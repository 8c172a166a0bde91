"""Serves the Dagster UI for a project, on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from gist_data.display.progress import say
from gist_data.errors import GistError
from gist_data.project.folders import Project

_HOST = "127.0.0.1"
_SECONDS_TO_STOP = 15


def serve_ui(project: Project, port: int, *, on_ready: Callable[[str], None]) -> None:
    """Serves until it is interrupted. `on_ready` gets the UI's address once that answers."""
    if _is_listening(port):
        raise GistError(f"Port {port} is in use. Choose another with --port.")
    say("Starting Dagster")
    from dagster_defs.instance import open_instance  # slow to import

    open_instance(project).dispose()
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    log = project.private / "ui.log"
    server = _start_server(project, port, log)
    try:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.2)
        if server.poll() is None:
            on_ready(f"http://{_HOST}:{port}/asset-groups")
        server.wait()
        raise GistError(f"Dagster stopped. Its log is {log}.")
    except KeyboardInterrupt:
        server.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(_SECONDS_TO_STOP)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)


def _start_server(project: Project, port: int, log: Path) -> subprocess.Popen[bytes]:
    """The server gets a process group of its own, since Dagster's children can outlive it."""
    environment = os.environ | {"DAGSTER_HOME": str(project.dagster_home), "GIST_DATA_CONFIG": str(project.config_path)}
    command = [sys.executable, "-m", "dagster", "dev", "-m", "dagster_defs.location"]
    command += ["--host", _HOST, "--port", str(port)]
    with log.open("w") as output:
        return subprocess.Popen(
            command, env=environment, cwd=project.private, stdout=output, stderr=output, start_new_session=True
        )


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
