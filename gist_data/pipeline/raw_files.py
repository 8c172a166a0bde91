"""The files that a project's config names, with their sizes and hashes."""

from collections.abc import Callable
from dataclasses import dataclass

from gist_data.config import Config
from gist_data.pipeline.project import Project
from gist_data.sources.locate import locate
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest


@dataclass(frozen=True)
class RawFiles:
    setting: str
    description: str
    location: Callable[[Config], str | None]


@dataclass(frozen=True)
class HashedFile:
    name: str
    size: int
    sha256: str


RAW_FILES = {
    "log_files": RawFiles("events.path", "The raw log", lambda config: config.events.path),
    "excluded_users": RawFiles(
        "events.exclude_users", "The users who opted out", lambda config: config.events.exclude_users
    ),
    "item_files": RawFiles("items.path", "The item texts", lambda config: config.items.path),
    "videos": RawFiles(
        "captions.videos", "The videos", lambda config: config.captions.videos if config.captions else None
    ),
    "taxonomy_file": RawFiles("taxonomy.path", "The team's own categories", lambda config: config.taxonomy.path),
}


def hashed_files(project: Project, name: str) -> list[HashedFile]:
    """A file is read again only when its size or times have changed. This needs no lock on the project."""
    raw = RAW_FILES[name]
    if not (location := raw.location(project.config)):
        return []
    project.create_private_folder()
    hashes, files = Cache(project.work / "file_hashes.db"), []
    for file in locate(location, raw.setting):
        key = digest(file.url, file.stamp)
        if not (sha256 := hashes.get([key]).get(key)):
            hashes.put({key: (sha256 := file.sha256().encode())})
        files.append(HashedFile(project.relative(file.url), file.size, sha256.decode()))
    return files
