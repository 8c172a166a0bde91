"""The build that all of a run's steps share, and the names of one project's definitions."""

import datetime
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import dagster as dg

from dagster_defs.observations import observe_all
from gist_data.errors import GistError
from gist_data.pipeline.build import Build, Request, open_build
from gist_data.pipeline.project import Project
from gist_data.pipeline.stages import STAGES

Context = dg.AssetExecutionContext | dg.AssetCheckExecutionContext


@dataclass
class RunState:
    """The build opens in the first step, so that a refusal is that step's failure and not the resource's."""

    config_path: Path
    request: Request
    stack: ExitStack
    warnings: int = 0

    @cached_property
    def build(self) -> Build:
        return self.stack.enter_context(open_build(Project.open(self.config_path), self.request, STAGES))


@dataclass(frozen=True)
class Names:
    """All start with the project's name, so several projects fit in one deployment."""

    project: str

    def of(self, word: str) -> str:
        return f"{re.sub(r'[^A-Za-z0-9]', '_', self.project)}_{word}"

    def asset(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([self.of("").removesuffix("_"), name])

    def stage(self, name: str) -> dg.AssetKey:
        return self.asset(STAGES[name].asset)

    @property
    def resource(self) -> str:
        return f"gist_{self.of('build')}"

    @property
    def versions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.of("versions"))

    def state(self, context: Context) -> RunState:
        return getattr(context.resources, self.resource)

    def run_config(self, request: Request) -> dict[str, object]:
        settings = {"window_start": str(request.window_start or ""), "send_real_histories": request.send_real_histories}
        return {"resources": {self.resource: {"config": settings}}}


def build_resource(names: Names, config_path: Path) -> dg.ResourceDefinition:
    @dg.resource(
        description="The project's lock, key and DuckDB warehouse. The config is read anew for each run.",
        config_schema={
            "window_start": dg.Field(str, default_value="", description="The window's first day, such as 2026-11-01."),
            "send_real_histories": dg.Field(
                bool, default_value=False, description="Lets validity.models see real histories."
            ),
        },
    )
    def build(context: dg.InitResourceContext) -> Iterator[RunState]:
        start = context.resource_config["window_start"]
        request = Request(
            version=context.run.tags.get("dagster/partition") if context.run else None,
            window_start=datetime.date.fromisoformat(start) if start else None,
            send_real_histories=context.resource_config["send_real_histories"],
        )
        # Before any step, which notes its inputs' versions as it starts. As steps they would fail with any later one.
        with suppress(GistError, OSError):  # the step that reads the files says what is wrong
            for observation in observe_all(Project.open(config_path), names.asset).values():
                if context.instance:
                    context.instance.report_runless_asset_event(observation)
        with ExitStack() as stack:
            yield RunState(config_path, request, stack)

    return build
