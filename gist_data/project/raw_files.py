"""The files and tables that a project's config names. A build reads exactly those that it hashed."""

import datetime
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from gist_data.config import Config, Source
from gist_data.engine.warehouse import Warehouse, literal
from gist_data.errors import GistError
from gist_data.project.folders import Project
from gist_data.sources.inputs import Input, files_in_query, find_input
from gist_data.sources.locate import File, locate
from gist_data.sources.log_text import Route, Viewers, route_to_log
from gist_data.sources.opt_outs import OptOuts, read_opt_outs
from gist_data.sources.partitions import partition_days
from gist_data.sources.span import Span
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest
from gist_data.storage.folders import empty_folder
from gist_data.synthesis.windows import periods


@dataclass(frozen=True)
class RawFiles:
    setting: str
    description: str
    source: Callable[[Config], Source | str | None]  # a table, or else a plain path


@dataclass(frozen=True)
class HashedFile:
    name: str
    size: int
    sha256: str  # or what stands for it: a table's snapshot, or a digest of its rows


RAW_FILES = {
    "log_files": RawFiles("events.path", "The raw log", lambda config: config.events),
    "excluded_users": RawFiles(
        "events.exclude_users", "The users who opted out", lambda config: config.events.exclude_users
    ),
    "item_files": RawFiles("items.path", "The item texts", lambda config: config.items if config.items.path else None),
    "user_files": RawFiles("users.path", "The users' segments", lambda config: config.users),
    "videos": RawFiles(
        "captions.videos", "The videos", lambda config: config.captions.videos if config.captions else None
    ),
    "taxonomy_file": RawFiles("taxonomy.path", "The team's own categories", lambda config: config.taxonomy.path),
    "overrides_file": RawFiles(
        "taxonomy.overrides", "The team's corrections to labels", lambda config: config.taxonomy.overrides
    ),
}


def span_of(config: Config) -> Span | None:
    """Returns the days that a build needs, or None if the window's start is not known yet."""
    start, day = config.window.start, datetime.timedelta(days=1)
    if not (start and config.events.time):
        return None
    end = start + periods(config) * config.window.days * day
    return Span(config.events.time, config.events.time_format, start - day, end + day)


class RawInputs:
    """A project's inputs, by their names in RAW_FILES.

    Tables are copied into `folder`, at the given snapshots or else at the newest.
    """

    def __init__(
        self, project: Project, folder: str, *, span: Span | None = None, snapshots: Mapping[str, str] | None = None
    ) -> None:
        self._project = project
        self._folder = f"{folder}/fetched"
        self.span = span
        self._pinned = snapshots or {}
        self._found: dict[str, tuple[Input, list[File]]] = {}  # with the other files that reading it opens
        self._hashed: dict[str, list[HashedFile]] = {}
        self._locks = {name: threading.RLock() for name in RAW_FILES}  # or two stages could see two snapshots

    def input(self, name: str) -> Input:
        with self._locks[name]:
            if name not in self._found:
                self._found[name] = self._find(name)
        return self._found[name][0]

    def _other_files(self, name: str) -> list[File]:
        """Lists the files that reading an input also opens, such as those that its query names."""
        self.input(name)
        return self._found[name][1]

    def files(self, name: str) -> list[File]:
        with self._locks[name]:
            return self.input(name).files(f"{self._folder}/{name}")

    def item_files(self) -> list[File]:
        config = self._project.config
        if config.captions:
            return locate(str(self._project.work / "captions.jsonl"), "captions")
        return self.files("log_files" if config.log_holds_items else "item_files")

    def opt_outs(self) -> OptOuts:
        return read_opt_outs(self.files("excluded_users"))

    def items_route_to_log(self) -> Route | None:
        """Says how the items' settings reach the log's rows. Returns None if they name a catalogue."""
        items = self.input("item_files")
        return route_to_log(self._project.config, self.input("log_files"), items, self._other_files("item_files"))

    def viewers(self, user_secret: str) -> Viewers | None:
        """Says whose rows count for the items' text. Returns None unless the items come from the log."""
        route = self.items_route_to_log()
        return Viewers(route, self.opt_outs(), user_secret) if route else None

    def notes(self, *names: str) -> list[str]:
        return [note for name in names for note in self.input(name).notes]

    @property
    def snapshots(self) -> dict[str, str]:
        connectors = {name: self.input(name).connector for name in RAW_FILES}
        return {name: table.snapshot for name, table in connectors.items() if table and table.snapshot}

    def hashed(self, name: str) -> list[HashedFile]:
        """Hashes an input. A file is read again only when its size or times change, and a database every time."""
        with self._locks[name]:
            if name not in self._hashed:
                self._hashed[name] = self._own_hashes(name) + self._with_hashes(self._other_files(name))
            return self._hashed[name]

    def _own_hashes(self, name: str) -> list[HashedFile]:
        found = self.input(name)
        if not found.connector:
            return self._with_hashes(found.listed)
        content = found.connector.snapshot or self._rows_digest(name)
        span = f", from {found.span.start} to {found.span.end}" if found.span else ""
        return [HashedFile(self._project.relative(found.connector.name), 0, content + span)]

    def observed(self, name: str) -> list[HashedFile]:
        """Identifies an input cheaply enough for a sensor, and with no lock.

        It reads no database and no dated partition.
        """
        found = self.input(name)
        if found.connector:
            return [HashedFile(self._project.relative(found.connector.name), 0, found.connector.snapshot or "")]
        dated = [
            HashedFile(self._project.relative(file.url), file.size, file.stamp)
            for file in found.listed
            if partition_days(file)
        ]
        undated = [file for file in found.listed if not partition_days(file)]
        return dated + self._with_hashes(undated + self._other_files(name))

    def require_unchanged(self, name: str) -> None:
        """Refuses an input that changed since it was hashed, or its rows would be stored under the wrong hash.

        A file that was added counts as a change only among the opt-outs.
        """
        found = self.input(name)
        files = self._other_files(name) + ([] if found.connector else found.listed)
        has_changed = any(map(File.has_changed, files))
        if not has_changed and name == "excluded_users":
            found_now, _ = self._find(name)
            has_changed = found_now.listed != files
        if has_changed:
            raise GistError(
                f"{RAW_FILES[name].setting} changed during the build, so nothing that was read from it is kept. "
                "Build again once it is written."
            )

    def close(self) -> None:
        empty_folder(self._folder)  # it holds raw user ids

    def _find(self, name: str) -> tuple[Input, list[File]]:
        if name == "item_files" and self._project.config.captions:
            # The build writes the captions itself, but a query over them may name other files.
            return Input(), list(files_in_query(self._project.config.items, "items"))
        setting, source = RAW_FILES[name].setting, RAW_FILES[name].source(self._project.config)
        if not isinstance(source, Source):
            found = Input()
            found.listed = locate(source, setting, found.notes) if source else []
            return found, []
        section = setting.partition(".")[0]
        span = self.span if name == "log_files" else None
        found = find_input(source, section, span=span, snapshot=self._pinned.get(name))
        return found, [*found.beside, *files_in_query(source, section)]

    def _with_hashes(self, files: list[File]) -> list[HashedFile]:
        if not files:
            return []
        self._project.create_private_folder()
        hashes, hashed = Cache(self._project.work / "file_hashes.db"), []
        for file in files:
            key = digest(file.url, file.stamp)
            sha256 = hashes.get([key]).get(key)
            if not sha256:
                sha256 = file.sha256().encode()
                hashes.put({key: sha256})
            hashed.append(HashedFile(self._project.relative(file.url), file.size, sha256.decode()))
        return hashed

    def _rows_digest(self, name: str) -> str:
        with Warehouse(engine=self._project.config.engine) as database:
            database.reach(self._folder)
            rows = database.digest(f"from read_parquet([{', '.join(literal(file.url) for file in self.files(name))}])")
        return f"rows {digest(rows)}"
