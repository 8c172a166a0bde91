"""Keeps the vectors of what real users watched, and of what models said of them, out of the machine's shared cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from gist_data.storage.cache import Cache
from gist_data.storage.files import digest
from gist_data.text.embeddings import Embedder

EmbedderT = TypeVar("EmbedderT", bound=Embedder)


class _Overlay(Cache):
    """Reads the shared cache too, and never writes to it."""

    def __init__(self, path: Path, shared: Cache) -> None:
        super().__init__(path)
        self._shared = shared

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = super().get(keys)
        return found | self._shared.get([key for key in keys if key not in found])


def storing_in(folder: Path, embedder: EmbedderT) -> EmbedderT:
    """Makes the embedder store new vectors in the folder."""
    model = digest(embedder.name, embedder.revision, embedder.settings.precision)[:16]
    embedder._cache = _Overlay(folder / f"vectors-{model}.db", embedder._cache)
    return embedder
