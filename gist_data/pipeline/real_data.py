"""The tables about real users that several stages work on, loaded into memory once for a build."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from gist_data.audit.sides import Sample, Side, Sides, load_histories, load_sample, sides_of
from gist_data.pipeline.workspace import Workspace
from gist_data.synthesis.measure.members import Members, read_members

Loaded = TypeVar("Loaded")


class RealData:
    """A stage that asks for what another is loading waits for it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._loaded: dict[str, Any] = {}
        self._locks: dict[str, threading.Lock] = {}

    @property
    def members(self) -> Members:
        """What the fit is measured on. It needs the stage `samples`."""
        workspace = self._workspace
        return self._once(
            "members", lambda: read_members(workspace.warehouse, workspace.workers, workspace.shards, workspace.config)
        )

    @property
    def sample(self) -> Sample:
        """The users whom the audits attack and compare with. It needs the stage `samples`."""
        return self._once("sample", lambda: load_sample(self._workspace.warehouse))

    def histories(self, *periods: int) -> Side:
        """It needs the stage `histories`."""
        return self._once(f"histories {periods}", lambda: load_histories(self._workspace.warehouse, *periods))

    def sides(self, period: int) -> Sides:
        """That sample beside the histories."""
        return self._once(f"sides {period}", lambda: sides_of(self.sample, self.histories(period), period))

    def _once(self, name: str, load: Callable[[], Loaded]) -> Loaded:
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._loaded:
                self._loaded[name] = load()
            return self._loaded[name]
