"""A project opened for one build: its key, its earlier versions, its warehouse and its raw files."""

from pathlib import Path

from gist_data.config import Config
from gist_data.display.progress import say
from gist_data.engine.shards import Workers
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.pipeline.store import StageStore
from gist_data.project.carrying import kept_version
from gist_data.project.folders import Project
from gist_data.project.raw_files import RawInputs, span_of
from gist_data.project.records import Record, all_records, read_record
from gist_data.project.request import Request
from gist_data.project.state import open_key, require_previous_record
from gist_data.project.versions import require_not_withdrawn
from gist_data.storage.files import digest


class Workspace:
    def __init__(self, project: Project, request: Request, warehouse: Warehouse) -> None:
        self.project = project
        self.request = request
        self.warehouse = warehouse
        self.store = StageStore(warehouse)
        require_not_withdrawn(project, request.version)
        self.key = open_key(project)
        require_previous_record(project, request.version)
        self.record = read_record(project, request.version) if request.version else None  # if it was built before
        self.kept_version = kept_version(project, request.version)
        self.kept_record = read_record(project, self.kept_version) if self.kept_version else None
        self.config = _with_window_start(project.config, request, self.record)

        engine, folder = self.config.engine, _shards_folder(project)
        self.workers = Workers(engine, folder, scratch=None if engine.scheduler else project.work / "scratch")
        # A version that is built again reads what it read before, since its manifest counts the rows.
        reads_only_its_window = self.record.read_only_its_window if self.record else True
        self.raw_inputs = RawInputs(
            project,
            folder,
            span=span_of(self.config) if reads_only_its_window else None,
            snapshots=self.record.snapshots if self.record else None,
        )

    @property
    def shards(self) -> range:
        return range(self.store.summary("events")["shards"])

    def earlier_records(self) -> dict[str, Path]:
        """The record's folder for each release before this one, by title. Only the same key can match their users.

        A version that is built again is audited with those that stood at its first build, though withdrawn since.
        """
        return {
            record.title: self.project.record_folder(record.version, name=record.name)
            for record in all_records(self.project, of_every_name=True)
            if record.key_id == self.key.id
            and (record.stood_at(self.record.built_at) if self.record else not record.withdrawn_at)
        }

    def close(self) -> None:
        self.raw_inputs.close()
        self.workers.close()


def _with_window_start(config: Config, request: Request, record: Record | None) -> Config:
    """A version that is built again keeps its window, though the log has grown since."""
    if request.window_start and (config.window.align == "user" or not config.events.time):
        raise GistError('--window-start needs a time column and window.align = "calendar".')
    recorded_start = record.window_start if record else None
    if recorded_start:
        say(f"Version {request.version} was built before, with the window from {recorded_start}.")
    start = request.window_start or config.window.start or recorded_start
    if not start or config.window.align != "calendar":
        return config
    return config.model_copy(update={"window": config.window.model_copy(update={"start": start})})


def _shards_folder(project: Project) -> str:
    shared = project.config.engine.shared
    if not shared:
        return str(project.work)
    return f"{shared.rstrip('/')}/{project.config.name}-{digest(project.config_path)[:8]}"
