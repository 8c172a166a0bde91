"""Finds an embedding model's files, in a folder or on Hugging Face, at a known revision."""

import functools
import logging
from dataclasses import dataclass
from pathlib import Path

from gist_data.display.progress import say
from gist_data.errors import GistError
from gist_data.storage.cache import Cache, user_cache
from gist_data.storage.files import digest, file_digest

_FILES = ("*.json", "*.txt", "*.model", "*.safetensors", "*/pytorch_model.bin")
_UNUSED_FILES = ("onnx/*", "openvino/*", "data_config.json")


@dataclass(frozen=True)
class Model:
    """`revision` is its commit on the hub, or a digest of its folder. `name` never holds a local path."""

    name: str
    revision: str
    folder: Path


@functools.cache
def find_model(model: str, revision: str | None = None) -> Model:
    """With no revision, a model that was downloaded before stays at the one it has."""
    folder = Path(model)
    if folder.is_dir():
        local_model = Model(folder.name, _digest_of(folder), folder)
        _known_folders().put({local_model.revision: str(folder.absolute()).encode()})
        return local_model
    try:
        folder = _snapshot(model, revision, _FILES)
        if not any(folder.rglob("*.safetensors")):
            folder = _snapshot(model, folder.name, (*_FILES, "*.bin"))
    except Exception as error:  # the hub's client raises many unrelated types
        raise unavailable(model, error) from None
    return Model(model, folder.name, folder)


def local_folder(name: str, revision: str, *, near: Path) -> Path | None:
    """Finds the folder with that digest: where this machine last used it, or under its name here or above `near`."""
    used = [Path(path.decode()) for path in _known_folders().get([revision]).values()]
    by_name = [parent / Path(name).name for parent in (Path.cwd(), *near.absolute().parents)]
    for folder in [*used, *by_name]:
        if any(folder.glob("*.json")) and _digest_of(folder) == revision:
            return folder
    return None


def unavailable(model: str, error: Exception) -> GistError:
    return GistError(
        f"The embedding model '{model}' could not be loaded ({type(error).__name__}). Give its full name on "
        "huggingface.co and check the connection, or name a folder that holds it: in embedding.model for a build, "
        "and with --embedding-model for an evaluation."
    )


def _snapshot(model: str, revision: str | None, files: tuple[str, ...]) -> Path:
    import huggingface_hub
    from huggingface_hub.utils import disable_progress_bars

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    disable_progress_bars()
    download = functools.partial(
        huggingface_hub.snapshot_download,
        model,
        revision=revision,
        allow_patterns=list(files),
        ignore_patterns=list(_UNUSED_FILES),
    )
    try:
        return Path(download(local_files_only=True))
    except FileNotFoundError:
        say(f"  Downloading the embedding model {model}")
        return Path(download())


def _digest_of(folder: Path) -> str:
    return digest([file_digest(path) for path in sorted(folder.rglob("*")) if path.is_file()])[:40]


def _known_folders() -> Cache:
    return Cache(user_cache() / "model-folders.db")
