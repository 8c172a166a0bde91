"""Embeds with sentence-transformers, on a GPU where there is one."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gist_data.display.progress import say
from gist_data.text.models import Model, unavailable

_TOKENS_PER_BATCH = 160
_MOST_TEXTS_PER_BATCH = 16
_TEXTS_PER_GPU_BATCH = 64


@functools.cache
def load_with_torch(model: Model, precision: str, **options: str) -> Any:
    say(f"  Loading the embedding model {model.name}")
    import torch
    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    try:
        return SentenceTransformer(str(model.folder), model_kwargs={"dtype": dtype, **options})
    except (OSError, ValueError) as error:
        raise unavailable(model.name, error) from None


def encode_with_torch(model: Model, precision: str, texts: list[str]) -> NDArray:
    """On a CPU, a text's length alone sets its batch's shape, so that its vector does not depend on other texts."""
    encoder = load_with_torch(model, precision)
    if encoder.device.type != "cpu" or not hasattr(encoder.tokenizer, "pad"):
        return encoder.encode(texts, batch_size=_TEXTS_PER_GPU_BATCH, show_progress_bar=False)
    tokens = encoder.tokenizer(texts, truncation=True, max_length=encoder.max_seq_length)["input_ids"]
    lengths = np.array([len(text_tokens) for text_tokens in tokens])
    parts = []
    for length in np.unique(lengths).tolist():
        rows = np.flatnonzero(lengths == length)
        batch_size = min(math.ceil(_TOKENS_PER_BATCH / length), _MOST_TEXTS_PER_BATCH)
        # Texts are repeated until the last batch is full too.
        padded_rows = np.resize(rows, math.ceil(len(rows) / batch_size) * batch_size)
        vectors = encoder.encode([texts[row] for row in padded_rows], batch_size=batch_size, show_progress_bar=False)
        parts.append(vectors[: len(rows)])
    by_length = np.argsort(lengths, kind="stable")
    return np.concatenate(parts)[np.argsort(by_length)]
