"""Unit vectors for texts, cached by content."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gist_data.config import Embedding
from gist_data.display.progress import say, track
from gist_data.storage.cache import Cache, OverlayCache, user_cache
from gist_data.storage.files import digest
from gist_data.text.int8 import encode_with_int8
from gist_data.text.models import find_model
from gist_data.text.torch_encoder import encode_with_torch

_TEXTS_PER_TASK = 1_024
_TEXTS_PER_READ = 20_000

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


def unit(vectors: NDArray) -> NDArray:
    vectors = np.asarray(vectors, dtype=np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


class Embedder:
    """Vectors are kept as float16, so a fresh one and a cached one are the same to the bit."""

    def __init__(self, settings: Embedding, *, revision: str | None = None, mapper: Mapper = map) -> None:
        self.settings = settings
        self._mapper = mapper
        model = find_model(settings.model, revision)
        self.name, self.revision = model.name, model.revision
        self._file_name = f"vectors-{digest(self.name, self.revision, settings.precision)[:16]}.db"
        self._cache = Cache(user_cache() / self._file_name)

    def storing_in(self, folder: Path) -> Self:
        """Keeps new vectors out of the machine's shared cache, as those of what real users watched must be."""
        self._cache = OverlayCache(folder / self._file_name, self._cache)
        return self

    def embed(self, texts: Sequence[str]) -> NDArray:
        """Returns one float32 row for each text."""
        if not len(texts):
            return np.empty((0, 0), np.float32)
        return np.concatenate(list(self.blocks(texts)), dtype=np.float32)

    def blocks(self, texts: Sequence[str]) -> Iterator[NDArray]:
        """Yields the same rows in float16, a block at a time, for more texts than should be in memory at once."""
        for start in range(0, len(texts), _TEXTS_PER_READ):
            keys = [_key(text) for text in texts[start : start + _TEXTS_PER_READ]]
            stored = self._cache.get(keys)
            if len(stored) < len(set(keys)):
                self.prepare(texts[start:])
                stored = self._cache.get(keys)
            yield np.frombuffer(b"".join(stored[key] for key in keys), dtype=np.float16).reshape(len(keys), -1)

    def prepare(self, texts: Sequence[str]) -> int:
        """Embeds the texts that the cache lacks, and says how many they were."""
        distinct = list(dict.fromkeys(texts))
        missing: list[str] = []
        for start in range(0, len(distinct), _TEXTS_PER_READ):
            by_key = {_key(text): text for text in distinct[start : start + _TEXTS_PER_READ]}
            stored = self._cache.get(list(by_key))
            missing += [text for key, text in by_key.items() if key not in stored]
        missing.sort(key=lambda text: (len(text), text))  # texts of similar length fill their batches
        batches = [missing[start : start + _TEXTS_PER_TASK] for start in range(0, len(missing), _TEXTS_PER_TASK)]
        if len(batches) > 1:
            say(f"  Embedding {len(missing):,} texts, which are cached for the next time")
        if batches:
            encoded = self._mapper(functools.partial(_encode, self.settings, self.revision), batches)
            for index, vectors in enumerate(track(encoded, total=len(batches), label="Embedding batches")):
                self.store(batches[index], vectors)
        return len(missing)

    def store(self, texts: Sequence[str], vectors: NDArray) -> None:
        rows = unit(vectors).astype(np.float16)
        self._cache.put({_key(text): row.tobytes() for text, row in zip(texts, rows, strict=True)})


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _encode(settings: Embedding, revision: str, texts: list[str]) -> NDArray:
    """Finds the model for itself, since it may run on another machine."""
    model = find_model(settings.model, revision)
    if settings.precision == "int8":
        return encode_with_int8(model, texts)
    return encode_with_torch(model, settings.precision, texts)
