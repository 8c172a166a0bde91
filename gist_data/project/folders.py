"""A project: a config, its releases, and the private state in `.gist/` beside it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from gist_data.config import Config, load_config
from gist_data.display.progress import say
from gist_data.errors import GistError


@dataclass(frozen=True)
class Project:
    config_path: Path
    config: Config

    @classmethod
    def open(cls, config_path: Path) -> "Project":
        return cls(config_path.absolute(), load_config(config_path))

    @property
    def private(self) -> Path:
        return self.config_path.parent / ".gist"

    @property
    def work(self) -> Path:
        """The folder for everything that can be computed again."""
        return self.private / "work" / self.config.name

    @property
    def records(self) -> Path:
        return self.private / "records" / self.config.name

    @property
    def dagster_home(self) -> Path:
        return self.private / "dagster"

    @property
    def releases(self) -> Path:
        return self.config_path.parent / "releases" / self.config.name

    @property
    def results(self) -> Path:
        return self.config_path.parent / "results" / self.config.name

    def release_folder(self, version: str) -> Path:
        return self.releases / checked_version(version)

    def record_folder(self, version: str, *, name: str | None = None) -> Path:
        """`name` is for a version that the project built while its config had another name."""
        return self.records.with_name(name or self.config.name) / checked_version(version)

    def results_folder(self, version: str) -> Path:
        return self.results / checked_version(version)

    def relative(self, text: str) -> str:
        """Takes the project's folder out of a path, so that moving the project changes nothing."""
        return text.replace(f"{self.config_path.parent}/", "")

    def create_private_folder(self) -> None:
        self.private.mkdir(mode=0o700, exist_ok=True)
        ignore = self.private / ".gitignore"
        if not ignore.exists():
            ignore.write_text("*\n", encoding="utf-8")

    @contextmanager
    def lock(self, *, may_wait: bool = True) -> Iterator[None]:
        """Lets one build run at a time. The system frees the lock when its holder dies, and it is reentrant."""
        self.create_private_folder()
        lock = FileLock(self.private / "lock", is_singleton=True, thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if not may_wait:
                raise GistError("A build is running in this project. Wait for it to end.") from None
            say("Another build is running in this project. Waiting for it to end.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def checked_version(version: str) -> str:
    if not re.fullmatch(r"\d{1,9}\.\d{1,9}\.\d{1,9}(-[0-9A-Za-z.-]{1,40})?", version):
        raise GistError(f"'{version}' is no version. Use three numbers, such as 1.0.0 or 2026.11.0.")
    return version
