"""Texts on numbered subjects, and an embedding model that costs nothing: a text is the sum of its words."""

import functools
import re

import numpy as np
import pandas as pd

from gist_data.config import Config
from gist_data.storage.files import content_seed
from gist_data.taxonomy.labeller import Labeller
from gist_data.text.embeddings import Embedder, unit
from gist_data.text.spread import SpreadEmbedder

_LETTERS = "bcdfghjklmnpqrstvwxz"


@functools.cache
def _direction(word):
    return unit(np.random.default_rng(content_seed(word)).normal(size=128))


class RawWordEmbedder(Embedder):
    """Words that start alike share a subject. With `shared`, every cosine is high, as e5's are."""

    def __init__(self, shared=0.0):
        self.name, self._shared = "by-words", shared

    def prepare(self, texts):
        return 0

    def blocks(self, texts):
        words = [re.findall(r"\w+", text.lower()) for text in texts]
        sums = unit([sum(_direction(word) + 0.6 * _direction(word[:3] + "*") for word in text) for text in words])
        yield unit(sums + self._shared * _direction("*")).astype(np.float16)


class WordEmbedder(SpreadEmbedder, RawWordEmbedder):
    pass


def titles(subjects, count=40, seed=0):
    """Returns `text` and `topic`. A title has five of its subject's 60 words."""
    rng, rows = np.random.default_rng(seed), []
    for subject in subjects:
        words = [f"{_LETTERS[subject]}oo{first}a{second}" for first in _LETTERS for second in "klm"]
        rows += [(" ".join(rng.choice(words, 5, replace=False)), f"Topic {subject}") for _ in range(count)]
    return pd.DataFrame(rows, columns=["text", "topic"])


def labeller(embedder=None, **sections):
    unused_log = {"events": {"path": "-", "user": "-", "item": "-"}, "signals": {"implicit_positive": "true"}}
    config = Config.model_validate({"name": "test", **unused_log, **sections})
    return Labeller(config, embedder or WordEmbedder(), None, {})
