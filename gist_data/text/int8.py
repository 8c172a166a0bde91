"""Embeds on onnxruntime, with 8-bit weights. A model is converted once, and needs no torch after that."""

import functools
import logging
import os
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from gist_data.display.progress import say
from gist_data.errors import GistError, explain
from gist_data.storage.cache import user_cache
from gist_data.storage.files import digest
from gist_data.text.models import Model
from gist_data.text.torch_encoder import load_with_torch

_SAMPLE_TEXTS = [
    "A cat sleeps on a warm blanket",
    "Chess",
    "Ten things that every visitor should know about the old town. " * 4,
]
_FIX = 'Set embedding.precision = "fp32".'
_LEAST_COSINE = 0.95  # between a converted model's vectors and the original's
_LOG_ONLY_ERRORS = 3


class _Session:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _LOG_ONLY_ERRORS
        self._session = onnxruntime.InferenceSession(folder / "int8.onnx", options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def encode(self, texts: list[str]) -> NDArray:
        """Runs each text alone, since a batch shares one activation scale, and its texts would sway each other."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.concatenate(list(pool.map(self._encode_one, texts)))

    def _encode_one(self, text: str) -> NDArray:
        return self._session.run(None, {"input_ids": np.array([self._tokenizer.encode(text).ids])})[0]


def encode_with_int8(model: Model, texts: list[str]) -> NDArray:
    return _session(model).encode(texts)


@functools.cache
def _session(model: Model) -> _Session:
    folder = user_cache() / f"int8-{digest(model.name, model.revision)[:16]}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                _convert(model, draft)
            except Exception as error:  # the exporter and the runtime raise many unrelated types
                cause = f"{model.name} cannot be converted to int8 ({type(error).__name__}). {_FIX}"
                raise GistError(explain(error) or cause) from None
            draft.rename(folder)
    return _Session(folder)


def _convert(model: Model, folder: Path) -> None:
    encoder = load_with_torch(model, "fp32", attn_implementation="eager").cpu()
    say("  Converting it to int8, which is done once")
    _export_quantised(encoder, folder)
    original = encoder.encode(_SAMPLE_TEXTS, normalize_embeddings=True)
    tokenizer = encoder.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(encoder.max_seq_length)
    tokenizer.save(str(folder / "tokenizer.json"))
    converted = _Session(folder).encode(_SAMPLE_TEXTS)
    if ((original * converted).sum(axis=1) < _LEAST_COSINE * np.linalg.norm(converted, axis=1)).any():
        raise GistError(f"In int8, the vectors of {model.name} stray too far. {_FIX}")


def _export_quantised(encoder: Any, folder: Path) -> None:
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic

    class Whole(torch.nn.Module):
        """The encoder with its pooling, and any layers after that."""

        def __init__(self) -> None:
            super().__init__()
            self.encoder = encoder

        def forward(self, input_ids: Any) -> Any:
            features = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
            return self.encoder(features)["sentence_embedding"]

    example = (torch.tensor([encoder.tokenizer(_SAMPLE_TEXTS[0])["input_ids"]]),)
    fp32, int8 = folder / "fp32.onnx", folder / "int8.onnx"
    logging.disable(logging.WARNING)  # the quantiser gives advice on the root logger
    try:
        with warnings.catch_warnings(action="ignore"):
            axes = {"input_ids": {1: "tokens"}}
            torch.onnx.export(Whole().eval(), example, fp32, input_names=["input_ids"], dynamic_axes=axes, dynamo=False)
            # A scale for each channel keeps the vectors close, and the reduced range keeps older CPUs from overflowing.
            quantize_dynamic(fp32, int8, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
    finally:
        logging.disable(logging.NOTSET)
    fp32.unlink()
