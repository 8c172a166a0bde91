"""A text's mean log-probability a token, from a model's weights or from a server that returns them for a prompt."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from gist_data.config import Endpoint
from gist_data.display.progress import say, track
from gist_data.errors import GistError, RequestFailedError
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.failures import Failure
from gist_data.llm.server import Server
from gist_data.llm.target import Target

_MOST_TOKENS = 1_024
_WAYS_TO_ASK = ({"echo": True, "logprobs": 1}, {"prompt_logprobs": 0})  # OpenAI's older API, and vLLM's own
_TRIAL = "This text is long enough to show whether the server returns a prompt's log-probabilities."


class Weights:
    """A causal language model in a folder or on Hugging Face. No code of the model's own is run."""

    def __init__(self, name: str) -> None:
        say(f"Loading {name}")
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        has_gpu = torch.cuda.is_available()
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self.model, report = transformers.AutoModelForCausalLM.from_pretrained(
                name, dtype="auto" if has_gpu else torch.float32, trust_remote_code=False, output_loading_info=True
            )
        except Exception as error:  # the loaders raise many unrelated types
            raise _not_loaded(name, type(error).__name__) from None
        if report["missing_keys"]:  # they would be random, and the model would seem to know nothing
            raise _not_loaded(name, "some of its weights are missing")
        self.model.to("cuda" if has_gpu else "cpu").eval()

    def __call__(self, texts: Sequence[str]) -> list[float | None]:
        return list(map(self._likelihood, track(texts, total=len(texts), label="Likelihoods")))

    def _likelihood(self, text: str) -> float | None:
        import torch

        limit = min(_MOST_TOKENS, getattr(self.model.config, "max_position_embeddings", _MOST_TOKENS))
        tokens = self.tokenizer(text, return_tensors="pt").input_ids[:, :limit].to(self.model.device)
        with torch.inference_mode():
            loss = self.model(tokens, labels=tokens).loss.item()
        return -loss if math.isfinite(loss) else None


class Completions:
    """Gets likelihoods from a server's /completions.

    The constructor raises GistError if the server cannot give them.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.server = Server(Target(endpoint), overflow_fix="Give the server a context of 4,000 tokens or more.")
        for options in _WAYS_TO_ASK:
            self._options = options
            try:
                self._likelihood(_TRIAL)
            except RequestFailedError as error:
                failure = error
            else:
                self.server.failures.clear()
                return
        raise failure

    def __call__(self, texts: Sequence[str]) -> list[float | None]:
        found = run_concurrently(self._likelihood, texts, concurrency=self._endpoint.concurrency, label="Likelihoods")
        return [None if isinstance(value, RequestFailedError) else value for value in found]

    def _likelihood(self, text: str) -> float:
        body = {"model": self._endpoint.model, "prompt": text, "max_tokens": 1, "temperature": 0, **self._options}
        try:
            completion = self.server.post("/completions", body).document
        except Failure as failure:
            raise self.server.explained(failure) from None
        try:
            values = _prompt_logprobs(completion)
        except (LookupError, TypeError, AttributeError, ValueError):
            values = []
        if len(values) < 2 or not math.isfinite(fmean(values)):
            raise RequestFailedError("its reply holds no log-probabilities for the prompt")
        return fmean(values)


def _prompt_logprobs(completion: dict[str, Any]) -> list[float]:
    """The first token has none. An echo ends with the one token that was generated."""
    choice = completion["choices"][0]
    if by_token := choice.get("prompt_logprobs"):
        # Beside the prompt's own token a server may list a likelier one.
        return [min(float(token["logprob"]) for token in candidates.values()) for candidates in by_token if candidates]
    return [float(value) for value in choice["logprobs"]["token_logprobs"][:-1] if value is not None]


def _not_loaded(name: str, cause: str) -> GistError:
    return GistError(
        f"The model '{name}' could not be loaded ({cause}). Give --weights a folder that save_pretrained wrote, with "
        "its tokenizer and with any adapter merged, or the full name of a causal language model on Hugging Face."
    )
