"""Embeds with sentence-transformers, on a GPU where there is one."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gist_data.display.progress import say
from gist_data.text.models import Model, unavailable

_TOKENS_A_BATCH, _MOST_TEXTS_A_BATCH = 160, 16
_TEXTS_A_GPU_BATCH = 64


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
    """On a CPU, a text's own length sets the shape of its batch. Or its last bits would tell of its neighbours."""
    encoder = load_with_torch(model, precision)
    if encoder.device.type != "cpu" or not hasattr(encoder.tokenizer, "pad"):
        return encoder.encode(texts, batch_size=_TEXTS_A_GPU_BATCH, show_progress_bar=False)
    tokens = encoder.tokenizer(texts, truncation=True, max_length=encoder.max_seq_length)["input_ids"]
    lengths, parts = np.array(list(map(len, tokens))), []
    for length in np.unique(lengths).tolist():
        rows, size = np.flatnonzero(lengths == length), min(-(-_TOKENS_A_BATCH // length), _MOST_TEXTS_A_BATCH)
        filled = [texts[row] for row in np.resize(rows, -(-len(rows) // size) * size)]
        parts.append(encoder.encode(filled, batch_size=size, show_progress_bar=False)[: len(rows)])
    return np.concatenate(parts)[np.argsort(np.argsort(lengths, kind="stable"))]
