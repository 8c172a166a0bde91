"""The tables about real users that several stages work on, loaded into memory once for a build."""

import functools

from gist_data.audit.sides import Sample, Sides, load_sample, load_sides
from gist_data.pipeline.workspace import Workspace
from gist_data.synthesis.measure.members import Members, read_members


class RealData:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sides: dict[int, Sides] = {}

    @functools.cached_property
    def members(self) -> Members:
        """What the fit is measured on. It needs the stage `profiles`."""
        workspace = self._workspace
        return read_members(workspace.warehouse, workspace.workers, workspace.shards, workspace.config)

    @functools.cached_property
    def sample(self) -> Sample:
        """The users whom the audits attack and compare with. It needs the stage `samples`."""
        return load_sample(self._workspace.warehouse)

    def sides(self, period: int) -> Sides:
        """That sample beside the histories. It needs the stage `histories` too."""
        if period not in self._sides:
            self._sides[period] = load_sides(self._workspace.warehouse, self.sample, period)
        return self._sides[period]
