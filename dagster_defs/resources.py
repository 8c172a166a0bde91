"""The resource through which all of a run's steps share one build."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg
from pydantic import Field, PrivateAttr

from dagster_defs.instance import locked_by_a_run
from dagster_defs.names import Names
from dagster_defs.observations import observe_all
from gist_data.errors import GistError
from gist_data.pipeline.build import Build, open_build
from gist_data.pipeline.libraries import import_slow_libraries
from gist_data.project.folders import Project
from gist_data.project.request import Request, parse_window_start

_open_build: ContextVar[Build | None] = ContextVar("open_build", default=None)


@contextmanager
def continuing(build: Build | None) -> Iterator[None]:
    """A run in this thread then uses this build, and does not open its own."""
    token = _open_build.set(build)
    try:
        yield
    finally:
        _open_build.reset(token)


@dataclass
class _RunState:
    context: dg.InitResourceContext
    stack: ExitStack
    project: Project | None = None
    build: Build | None = None
    warnings: int = 0
    recorded: set[str] = field(default_factory=set)  # the stages that a step has recorded, or that their own will


class BuildResource(dg.ConfigurableResource):
    """The project's lock, key and DuckDB warehouse. The config is read anew for each run."""

    config_path: str = Field(description="The project's gist.toml.")
    window_start: str | None = Field(default=None, description="The window's first day, such as 2026-11-01.")
    send_real_histories: bool = Field(default=False, description="Lets validity.models see real users' histories.")

    _state: _RunState = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["BuildResource"]:
        if context.instance:
            self._observe_raw_files(context.instance)
        with ExitStack() as stack:
            self._state = _RunState(context, stack)
            yield self

    def project(self) -> Project:
        """It opens in the first step, so that a refusal is that step's failure and not the resource's."""
        state = self._state
        if state.project is None:
            project = Project.open(Path(self.config_path))
            state.stack.enter_context(locked_by_a_run(project, state.context.instance, state.context.run))
            state.project = project
        return state.project

    def build(self, planned: Collection[str]) -> Build:
        """`planned` are the stages that have a step in this process. They start without waiting for it."""
        state = self._state
        if state.build is None:
            version = state.context.run.tags.get("dagster/partition") if state.context.run else None
            request = Request(version, parse_window_start(self.window_start), self.send_real_histories)
            project = self.project()
            state.build = _open_build.get() or state.stack.enter_context(open_build(project, request))
            state.recorded.update(planned)
            if len(planned) > 1:
                import_slow_libraries()
                state.build.run_ahead(planned)
        return state.build

    def newly_computed(self) -> list[str]:
        """Lists, once each, the stages that the build has computed and that have no step in this process."""
        state = self._state
        names = [name for name in list(state.build.computed if state.build else ()) if name not in state.recorded]
        state.recorded.update(names)
        return names

    def count_a_warning(self) -> int:
        """Gives the number of the run's warnings so far."""
        self._state.warnings += 1
        return self._state.warnings

    def _observe_raw_files(self, instance: dg.DagsterInstance) -> None:
        """Before any step, since a step notes its inputs' versions as it starts."""
        with suppress(GistError, OSError):  # the step that reads the files says what is wrong
            project = Project.open(Path(self.config_path))
            for observation in observe_all(project, Names(project.config.name).asset).values():
                instance.report_runless_asset_event(observation)


def run_config(names: Names, config_path: Path, request: Request) -> dg.RunConfig:
    resource = BuildResource(
        config_path=str(config_path),
        window_start=str(request.window_start) if request.window_start else None,
        send_real_histories=request.send_real_histories,
    )
    return dg.RunConfig(resources={names.resource: resource})
