"""The models that stages may ask. Each is opened on first use."""

import functools
from collections.abc import Callable
from pathlib import Path

from gist_data.config import Embedding, Endpoint
from gist_data.engine.shards import Workers
from gist_data.llm.chat import Chat
from gist_data.storage.cache import Cache
from gist_data.text.embeddings import Embedder
from gist_data.text.spread import SpreadEmbedder


class Models:
    """`embedding` is asked on first use, since the items' language may choose the model."""

    def __init__(self, embedding: Callable[[], Embedding], workers: Workers, replies: Path) -> None:
        self._embedding, self._workers, self._replies = embedding, workers, replies

    @functools.cached_property
    def embedder(self) -> Embedder:
        return Embedder(self._embedding(), mapper=self._workers.map)

    @functools.cached_property
    def label_embedder(self) -> SpreadEmbedder:
        """The same model, on the scale that the taxonomy's thresholds assume."""
        return SpreadEmbedder(self._embedding(), mapper=self._workers.map)

    def chat(self, endpoint: Endpoint, *, max_tokens: int = 1_000) -> Chat:
        return Chat(endpoint, Cache(self._replies), max_tokens=max_tokens)
