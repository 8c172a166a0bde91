"""One build of a project: it brings stages up to date, and computes nothing whose inputs are unchanged."""

import datetime
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

import fsspec
from threadpoolctl import threadpool_limits

from gist_data.audit.expectations import Validator
from gist_data.config import Embedding
from gist_data.display.progress import hearing_warnings, say, warn
from gist_data.engine.memory import release_freed_memory
from gist_data.engine.warehouse import Warehouse
from gist_data.pipeline import settings
from gist_data.pipeline.code import code_digest
from gist_data.pipeline.models import Models
from gist_data.pipeline.protection.choice import protection_kind
from gist_data.pipeline.real_data import RealData
from gist_data.pipeline.scheduler import Scheduler
from gist_data.pipeline.stage import Stage, StageInputs, window_start_of
from gist_data.pipeline.stages import STAGES
from gist_data.pipeline.store import StoredStage, Summary
from gist_data.pipeline.workspace import Workspace
from gist_data.project.carrying import embedding_model_of
from gist_data.project.folders import Project
from gist_data.project.request import Request
from gist_data.sources.languages import embedding_for
from gist_data.storage.files import digest
from gist_data.storage.folders import empty_folder


class NotUpToDate(Exception):
    """A stage would have to be computed, and the build may not."""


class Build(Workspace):
    def __init__(self, project: Project, request: Request, warehouse: Warehouse) -> None:
        super().__init__(project, request, warehouse)
        self.protection = protection_kind(self.config.privacy)(self)
        self.models = Models(self._embedding, self.workers, project.private / self.protection.replies_file)
        self.real_data = RealData(self)
        self.validator = Validator(warehouse, project.work / "data_docs")
        self.may_compute = True  # if not, it may still look up a stored fit or a known start
        self.computed: dict[str, float] = {}  # the stages that this build computed, each with its seconds
        self.scheduler = Scheduler(self._bring_up_to_date, lambda name: STAGES[name].upstream)

    def ensure(self, name: str) -> str:
        """Brings a stage and all before it up to date, each whole or not at all, and gives its fingerprint."""
        return self.scheduler.result(name)

    def run_ahead(self, names: Collection[str]) -> None:
        """Starts these stages in the background: each when it can, and side by side where they are independent."""
        if self.config.engine.threads != 1:
            # From the last, since the validity audit takes longest and would otherwise end up running alone.
            chosen = [name for name in reversed(STAGES) if name in names and STAGES[name].may_run_ahead(self.config)]
            self.scheduler.run_ahead(chosen)

    def _bring_up_to_date(self, name: str) -> str:
        stage, inputs = STAGES[name], self.inputs_of(name)
        fingerprint = self._fingerprint(stage, stage.also_depends_on(inputs) if stage.also_depends_on else None)
        stored = self.store.find(name)
        if stored and stored.fingerprint == fingerprint and self._can_be_reused(stage, inputs, stored):
            for message in stored.warnings:  # they hold for this build too
                warn(message)
        else:
            self._compute(stage, inputs, fingerprint)
        if stage.is_all_in_its_summary:
            fingerprint = digest(self.store.summary(name))
        elif stage.result_name:
            fingerprint = self._fingerprint(stage, self.store.summary(name)[stage.result_name])
        return fingerprint

    def summary(self, name: str) -> Summary:
        self.ensure(name)
        return self.store.summary(name)

    @property
    def window_start(self) -> datetime.date | None:
        return window_start_of(self.summary("calendar"))

    def inputs_of(self, name: str) -> StageInputs:
        """Brings the stages before this one up to date."""
        stage = STAGES[name]
        return StageInputs(
            config=settings.only(self.config, {*_settings_behind(stage), *stage.also_reads}),
            summaries={upstream: self.summary(upstream) for upstream in stage.upstream},
            warehouse=self.warehouse,
            folder=self.project.work,
            raw_inputs=self.raw_inputs,
            real_data=self.real_data,
            key=self.key,
            protection=self.protection,
            workers=self.workers,
            models=self.models,
            kept_record=self.project.record_folder(self.kept_version) if self.kept_version else None,
            earlier_records=self.earlier_records,
            send_real_histories=self.request.send_real_histories,
        )

    def _embedding(self) -> Embedding:
        kept_model = embedding_model_of(self.project, self.kept_version) if self.kept_version else None
        is_foreign = self.summary("items")["is_foreign"]
        return embedding_for(self.config.embedding, is_foreign=is_foreign, kept_model=kept_model)

    def _fingerprint(self, stage: Stage, more: object) -> str:
        return digest(
            stage.name,
            settings.values_of(self.config, stage.settings),
            more,
            [self.raw_inputs.hashed(name) for name in stage.raw_files(self.config)],
            [self.ensure(upstream) for upstream in stage.upstream],
            self.key.id,
            code_digest(stage.compute.__module__),
        )

    def _can_be_reused(self, stage: Stage, inputs: StageInputs, stored: StoredStage) -> bool:
        if stage.is_a_fit and self.protection.is_guaranteed:
            return False  # only the ledger knows whether that fit still holds
        paths = stage.files(inputs, stored.summary) if stage.files else []
        return all(filesystem.exists(path) for filesystem, path in map(fsspec.url_to_fs, paths))

    def _compute(self, stage: Stage, inputs: StageInputs, fingerprint: str) -> None:
        if not self.may_compute and not stage.is_all_in_its_summary:
            raise NotUpToDate
        if stage.is_used(self.config):
            say(f"{stage.name}: {stage.description.partition('. ')[0].rstrip('.')}")
        self.store.forget(stage.name)  # first, since a stage may also write files, which no transaction covers
        raw_files = stage.raw_files(self.config)
        warnings: list[str] = []
        started = time.perf_counter()
        with hearing_warnings(warnings.append):
            for note in self.raw_inputs.notes(*raw_files):
                warn(note)
            summary = stage.compute(inputs) or {}
        for name in raw_files:
            self.raw_inputs.require_unchanged(name)
        self.store.put(stage.name, StoredStage(fingerprint, summary, warnings))
        self.computed[stage.name] = time.perf_counter() - started
        release_freed_memory()


def _settings_behind(stage: Stage) -> set[str]:
    """The settings whose change makes the stage run again, its own and those of the stages before it."""
    names, seen, waiting = set(stage.settings), set(), list(stage.upstream)
    while waiting:
        upstream = STAGES[waiting.pop()]
        if upstream.name not in seen and not upstream.is_all_in_its_summary:
            seen.add(upstream.name)
            names.update(upstream.settings)
            waiting.extend(upstream.upstream)
    return names


@contextmanager
def open_build(project: Project, request: Request) -> Iterator[Build]:
    with ExitStack() as stack:
        stack.enter_context(project.lock())
        empty_folder(str(project.work / "scratch"))  # what a killed build left
        warehouse = stack.enter_context(Warehouse(project.work / "warehouse.duckdb", engine=project.config.engine))
        build = Build(project, request, warehouse)
        stack.callback(build.close)
        stack.callback(build.validator.write_data_docs)
        stack.enter_context(threadpool_limits(1, user_api="blas"))  # sums must not depend on the number of threads
        stack.callback(build.scheduler.stop)
        yield build
