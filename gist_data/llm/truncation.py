"""Notices that a server has cut a prompt, which Ollama does without a word.

It cuts every prompt that is too long to the same length: about half of its context, or in older versions all of it.
So a cut prompt reports few tokens for its size, and reports no more once it is made longer.
"""

import threading
from collections.abc import Callable

LOWEST_CAP = 16  # tokens that all servers allow as a cap, for a request that only counts
_MOST_BYTES_A_TOKEN = 4.5  # our prompts take 3 to 4, and a cut to half of the context at least doubles that
_LEEWAY = 1.25
_SMALLEST_CUT, _SMALLEST_ROUND_CUT = 1_024, 256  # tokens. Ollama's smallest default context is 2,048.
_PADDING = "\nPlease ignore this line. It only makes the prompt longer." * 8


class CutPrompts:
    """Checks a count that looks wrong with one more request, so an honest server is never taken for one that cuts."""

    def __init__(self, count_tokens: Callable[[str], int | None]) -> None:
        """`count_tokens` sends a prompt, and gives the count that the server reports."""
        self._count_tokens = count_tokens
        self._most_bytes_a_token = _MOST_BYTES_A_TOKEN
        self._is_cut_by_count: dict[int, bool] = {}
        self._highest_count, self._its_size = 0, 0
        self._lock = threading.Lock()

    def is_cut(self, prompt: str, tokens: int, *, system: str | None = None) -> bool:
        size = len(((system or "") + prompt).encode(errors="replace"))
        with self._lock:
            if tokens in self._is_cut_by_count:
                return self._is_cut_by_count[tokens]
            if not self._looks_cut(size, tokens):
                return False
            longer_count = self._count_tokens(prompt + _PADDING)
            if longer_count is None:
                return size / tokens > 2 * _MOST_BYTES_A_TOKEN  # no text is that cheap
            if longer_count != tokens:
                self._most_bytes_a_token = max(self._most_bytes_a_token, _LEEWAY * size / tokens)
                return False
            # Some gateways report the same count for everything, even for a short prompt.
            self._is_cut_by_count[tokens] = _is_round(tokens) or self._count_tokens(_PADDING) != tokens
            return self._is_cut_by_count[tokens]

    def _looks_cut(self, size: int, tokens: int) -> bool:
        if tokens < (_SMALLEST_ROUND_CUT if _is_round(tokens) else _SMALLEST_CUT):
            return False
        # A cut to the whole context may take little away, but no prompt ever counts more.
        if tokens > self._highest_count:
            self._highest_count, self._its_size = tokens, size
            is_a_ceiling = tokens % _SMALLEST_CUT in (0, _SMALLEST_CUT - 1)
        else:
            is_a_ceiling = tokens == self._highest_count and abs(size - self._its_size) > 0.02 * size
            self._its_size = size if is_a_ceiling else self._its_size
        return is_a_ceiling or size / tokens > self._most_bytes_a_token


def _is_round(tokens: int) -> bool:
    """A context's size is nearly always a power of two, and a few tokens are kept from the prompt's start."""
    return any(count.bit_count() == 1 for count in range(max(tokens - 5, 1), tokens + 2))
