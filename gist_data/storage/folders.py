"""Folders, on this machine or in an object store."""

import fsspec


def empty_folder(location: str) -> None:
    filesystem, path = fsspec.url_to_fs(location)
    filesystem.invalidate_cache()
    if filesystem.exists(path):
        filesystem.rm(path, recursive=True)
    if "://" not in location:
        filesystem.makedirs(path)
