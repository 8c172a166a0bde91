"""Puts every model's cosines on one scale, on which unrelated texts lie near 0.

Some models give all texts much the same vector: e5's cosines all lie above 0.7. That shared direction is taken out.
"""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gist_data.text.embeddings import Embedder, unit

_UNRELATED_TEXTS = (
    *("How to bake rye bread at home", "Late goal sends the visitors to the final", "My kitten fell asleep in a shoe"),
    *("Central bank leaves interest rates unchanged", "Waterproof hiking boots, size 42", "A night train to Lisbon"),
    *("Telescope finds water on a distant planet", "Learn three jazz chords on the piano", "Senate votes on the bill"),
    *("Why does my laptop keep restarting?", "Moisturising cream for dry skin", "The fall of the Roman Empire"),
    *("Changing the brake pads on an old truck", "Ten stretches for a stiff back", "Storm floods coastal villages"),
    *("Trailer for the new horror film", "Pruning roses in early spring", "I finally beat the last dungeon boss"),
    *("Solving quadratic equations step by step", "Police arrest a suspect after a robbery", "Our wedding photos"),
    *("Painting a portrait in watercolour", "Tips for your first job interview", "Trout fishing on a quiet river"),
)
_NARROW_FROM = 0.55  # the length of those texts' mean vector, which is about 0.2 for MiniLM and 0.9 for e5


class SpreadEmbedder(Embedder):
    """Gives a model's own vectors where unrelated texts already lie far apart."""

    @functools.cached_property
    def _shared_direction(self) -> NDArray | None:
        mean = np.concatenate(list(super().blocks(_UNRELATED_TEXTS)), dtype=np.float32).mean(axis=0)
        return unit(mean) if np.linalg.norm(mean) >= _NARROW_FROM else None

    def blocks(self, texts: Sequence[str]) -> Iterator[NDArray]:
        return map(self._spread, super().blocks(texts))

    def on_this_scale(self, vector: NDArray) -> NDArray:
        """Converts a stored vector if it still has the shared direction, as an older gist-data's centres do."""
        direction = self._shared_direction
        return vector if direction is None or vector @ direction < _NARROW_FROM else self._spread(vector)

    def _spread(self, vectors: NDArray) -> NDArray:
        direction = self._shared_direction
        if direction is None:
            return vectors
        # Summed row by row, since a matrix product's last bit may depend on the other rows.
        along = (vectors * direction).sum(axis=-1, keepdims=True)
        return unit(vectors - along * direction).astype(np.float16)
