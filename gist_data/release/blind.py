"""Writes a copy of a release for those who are being tested. Only what is named here goes into it."""

import shutil
import uuid
from pathlib import Path

from gist_data.display.pages import render
from gist_data.errors import GistError
from gist_data.release.read import SPLITS, Release
from gist_data.release.verify import checksums, write_checksums
from gist_data.storage.files import read_json, write_json, write_text


def write_blind_copy(release: Release, folder: Path, *, split: str, prompt: str) -> list[Path]:
    """Leaves out the labels, the next window, and the pages and keywords, which show labelled items."""
    splits = SPLITS if split == "all" else (split,)
    folder = folder.resolve()
    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex}.tmp")
    (draft / "data").mkdir(parents=True)
    try:
        for name in splits:
            shutil.copyfile(release.folder / "data" / f"{name}.parquet", draft / "data" / f"{name}.parquet")
        manifest = read_json(release.folder / "manifest.json") | {"blind_copy_of": release.content_id}
        write_json(draft / "manifest.json", manifest)
        write_text(draft / "prompt.txt", prompt)
        write_text(draft / "README.md", render("blind.md", manifest=release.manifest, splits=splits))
        sums = write_checksums(draft)
        if not folder.exists() or not any(folder.iterdir()):
            draft.replace(folder)
        elif checksums(folder) != sums:
            raise GistError(f"{folder} holds other files, which would be given out with the copy. Name a new folder.")
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return [folder / name for name in sums]
