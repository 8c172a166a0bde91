"""Puts a release in its place, whole or not at all, and never over another."""

import os
from pathlib import Path

from gist_data.errors import CheckFailedError
from gist_data.release.verify import stated_checksums, verify
from gist_data.storage.folders import empty_folder

_PROBLEMS_NAMED = 5


def published_checksums(folder: Path) -> dict[str, str] | None:
    """Of the release that is in the folder already, if there is one."""
    if not folder.exists() or not any(folder.iterdir()):
        return None
    if problems := verify(folder).problems:
        raise CheckFailedError(
            f"{folder} is not as it was published ({'; '.join(problems[:_PROBLEMS_NAMED])}). "
            "Move it away and build again to regenerate it."
        )
    return stated_checksums(folder)


def new_draft(folder: Path, private: Path) -> Path:
    """An empty folder that can become `folder` by a rename, which is atomic. It lies in `private` if that allows it."""
    nearest = next(parent for parent in folder.parents if parent.exists())
    is_same_device = nearest.stat().st_dev == private.stat().st_dev
    draft = private / "draft" if is_same_device else folder.with_name(".draft")
    empty_folder(str(draft))
    return draft


def move_into_place(draft: Path, folder: Path) -> None:
    for path in filter(Path.is_file, draft.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft.rename(folder)
