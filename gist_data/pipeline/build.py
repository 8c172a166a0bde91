"""One build of a project: it brings stages up to date, and computes nothing whose inputs are unchanged."""

import datetime
import functools
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import fsspec
from threadpoolctl import threadpool_limits

from gist_data.audit.expectations import Validator
from gist_data.audit.sides import Sample, load_sample, load_sides
from gist_data.config import Endpoint
from gist_data.display.progress import hearing_warnings, say, warn
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.llm.chat import Chat
from gist_data.pipeline.code import code_digest
from gist_data.pipeline.guarantee import protection_kind
from gist_data.pipeline.project import Project
from gist_data.pipeline.raw_files import RawInputs, span_of
from gist_data.pipeline.records import kept_version, read_record
from gist_data.pipeline.stage import Facts, Stage
from gist_data.pipeline.state import open_key, require_previous_record
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest
from gist_data.storage.folders import empty_folder
from gist_data.synthesis.measure.members import Members, read_members
from gist_data.text.embeddings import Embedder


class NotUpToDate(Exception):
    """A stage would have to be computed, and the build may not."""


@dataclass(frozen=True)
class Request:
    """What a build is asked for, besides the config."""

    version: str | None = None
    window_start: datetime.date | None = None
    send_real_histories: bool = False


class Build:
    def __init__(self, project: Project, request: Request, stages: Mapping[str, Stage], warehouse: Warehouse) -> None:
        self.project = project
        self.request = request
        self.warehouse = warehouse
        self.key = open_key(project)
        require_previous_record(project, request.version)
        self.record = read_record(project, request.version) if request.version else None
        self.kept_version = kept_version(project, self.record)
        self.kept_record = read_record(project, self.kept_version) if self.kept_version else None
        self.config = config = project.config
        if request.window_start and (config.window.align == "user" or not config.events.time):
            raise GistError('--window-start needs a time column and window.align = "calendar".')
        # A version that is built again keeps its window, though the log has grown since.
        start = request.window_start or config.window.start or (self.record and self.record.window_start)
        if start and config.window.align == "calendar":
            self.config = config.model_copy(update={"window": config.window.model_copy(update={"start": start})})
        self.protection = protection_kind(config.privacy)(self)
        if self.record and self.record.window_start:
            say(f"Version {request.version} was built before, with the window from {self.record.window_start}.")
        shared = config.engine.shared
        folder = (
            f"{shared.rstrip('/')}/{config.name}-{digest(project.config_path)[:8]}" if shared else str(project.work)
        )
        self.workers = Workers(
            config.engine, folder, scratch=None if config.engine.scheduler else project.work / "scratch"
        )
        self.validator = Validator(warehouse, project.work / "data_docs")
        # A version that is built again reads what it read before, since its manifest counts the rows.
        reads_only_its_window = self.record.read_only_its_window if self.record else True
        self.inputs = RawInputs(
            project,
            folder,
            span=span_of(self.config) if reads_only_its_window else None,
            snapshots=self.record.snapshots if self.record else None,
        )
        self.may_compute = True  # if not, it may still look up a stored fit or a known start
        self.computed: list[str] = []  # the stages that this build computed, in order
        self.sides = functools.cache(lambda period: load_sides(warehouse, self.sample, period))  # for the audits
        self._stages = stages
        self._fingerprints: dict[str, str] = {}
        warehouse.rows(
            "create table if not exists finished_stages "
            "(name varchar primary key, fingerprint varchar, facts json, warnings varchar[])"
        )

    @functools.cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.config.embedding, mapper=self.workers.map)

    @functools.cached_property
    def sample(self) -> Sample:
        return load_sample(self.warehouse)

    @functools.cached_property
    def members(self) -> Members:
        return read_members(self.warehouse, self.workers, self.shards, self.config)

    @property
    def user_secret(self) -> str:
        return self.key.derive("users")

    @property
    def shards(self) -> range:
        return range(self.facts("events")["shards"])

    @property
    def window_start(self) -> datetime.date | None:
        start = self.facts("calendar")["start"]
        return datetime.date.fromisoformat(start) if start else None

    def chat(self, endpoint: Endpoint, *, max_tokens: int = 1_000) -> Chat:
        return Chat(endpoint, Cache(self.project.private / self.protection.replies_file), max_tokens=max_tokens)

    def ensure(self, name: str) -> str:
        """Brings a stage and all before it up to date, each whole or not at all, and gives its fingerprint."""
        if name in self._fingerprints:
            return self._fingerprints[name]
        stage = self._stages[name]
        upstream = [self.ensure(other) for other in stage.upstream]
        settings = stage.settings(self) if stage.settings else None
        files = [self.inputs.hashed(raw) for raw in stage.raw_files(self.config)]
        fingerprint = digest(name, settings, files, upstream, self.key.id, code_digest(stage.compute.__module__))
        finished = self.warehouse.rows(
            "select warnings from finished_stages where name = $name and fingerprint = $fingerprint",
            name=name,
            fingerprint=fingerprint,
        )
        is_in_the_ledger = stage.is_a_fit and self.protection.is_guaranteed  # which alone knows whether it still holds
        if finished and self._has_its_files(stage) and not is_in_the_ledger:
            for message in finished[0][0]:  # they hold for this build too
                warn(message)
        else:
            if not self.may_compute and not stage.is_all_in_its_facts:
                raise NotUpToDate
            if settings or not stage.is_optional:
                say(f"{stage.asset}: {stage.description.partition('. ')[0].rstrip('.')}")
            self._compute(stage, fingerprint)
        self._fingerprints[name] = digest(self._stored_facts(name)) if stage.is_all_in_its_facts else fingerprint
        return self._fingerprints[name]

    def facts(self, name: str) -> Facts:
        self.ensure(name)
        return self._stored_facts(name)

    def shape(self, name: str) -> tuple[int, dict[str, str]] | None:
        """The row count and column types of what a stage made, if it is a table."""
        stage, facts = self._stages[name], self.facts(name)
        if stage.tables:
            return self.warehouse.value(f"select count(*) from {name}"), self.warehouse.columns(name)
        return (facts[stage.row_count_fact], dict(stage.columns)) if stage.row_count_fact in facts else None

    def _has_its_files(self, stage: Stage) -> bool:
        paths = stage.files(self, self._stored_facts(stage.name)) if stage.files else []
        return all(filesystem.exists(path) for filesystem, path in map(fsspec.url_to_fs, paths))

    def _stored_facts(self, name: str) -> Facts:
        return json.loads(self.warehouse.value("select facts from finished_stages where name = $name", name=name))

    def _compute(self, stage: Stage, fingerprint: str) -> None:
        # Forgotten first, since a stage may also write files, which no transaction covers.
        self.warehouse.rows("delete from finished_stages where name = $name", name=stage.name)
        warnings: list[str] = []
        # Sums must not depend on the number of threads.
        with threadpool_limits(1, user_api="blas"), hearing_warnings(warnings.append):
            for note in self.inputs.notes(*stage.raw_files(self.config)):
                warn(note)
            facts = stage.compute(self) or {}
        for raw in stage.raw_files(self.config):
            self.inputs.require_unchanged(raw)
        self.warehouse.rows(
            "insert into finished_stages values ($name, $fingerprint, $facts, $warnings)",
            name=stage.name,
            fingerprint=fingerprint,
            facts=json.dumps(facts),
            warnings=warnings,
        )
        self.computed.append(stage.name)


@contextmanager
def open_build(project: Project, request: Request, stages: Mapping[str, Stage]) -> Iterator[Build]:
    with ExitStack() as stack:
        stack.enter_context(project.lock())
        empty_folder(str(project.work / "scratch"))  # what a killed build left
        warehouse = stack.enter_context(Warehouse(project.work / "warehouse.duckdb", engine=project.config.engine))
        build = Build(project, request, stages, warehouse)
        stack.callback(build.workers.close)
        stack.callback(build.inputs.close)
        stack.callback(build.validator.write_data_docs)
        yield build
