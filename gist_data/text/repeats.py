"""Finds the texts that repeat another, such as re-uploads and numbered parts, so that they count once.

It goes by their words, since no cosine between embeddings means "the same" in every model.
"""

import re
from collections.abc import Sequence

import numpy as np

# A run of letters, or two characters of a script without spaces. Numbers are left out: they tell parts apart.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|((?:[^\W\d_{_UNSPACED}]|[\u0900-\u0dff])+)")
_SAME_TEXT = 0.85  # the cosine of two texts' terms, in which a rare term weighs more
_TEXTS_PER_BLOCK = 1_000


def without_numbers(text: str) -> str:
    """Returns what a text's numbered parts share."""
    return " ".join(_terms(text)) or text


def without_numbered_parts(texts: Sequence[str]) -> list[str]:
    """Keeps the shortest of the texts that differ only in numbers, case and punctuation. It is quick at any size."""
    shortest: dict[str, str] = {}
    for text in _shortest_first(texts):
        shortest.setdefault(without_numbers(text), text)
    return sorted(shortest.values())


def without_repeats(texts: Sequence[str]) -> list[str]:
    """Keeps the shortest of the texts that share nearly all their telling words. It compares every pair."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    ordered = _shortest_first(texts)
    if not ordered:
        return []
    weights = TfidfVectorizer(analyzer=lambda text: _terms(text) or [text], binary=True, dtype=np.float32)
    terms = weights.fit_transform(ordered)
    is_repeat = np.zeros(len(ordered), dtype=bool)
    for start in range(0, len(ordered), _TEXTS_PER_BLOCK):
        is_same = (terms[start : start + _TEXTS_PER_BLOCK] @ terms.T).toarray() >= _SAME_TEXT
        for position, row in enumerate(is_same, start):
            if not is_repeat[position]:
                is_repeat[position + 1 :] |= row[position + 1 :]
    return sorted(text for text, repeats in zip(ordered, is_repeat, strict=True) if not repeats)


def _shortest_first(texts: Sequence[str]) -> list[str]:
    return sorted(set(texts), key=lambda text: (len(text), text))


def _terms(text: str) -> list[str]:
    return [pair or word for pair, word in _TERM.findall(text.casefold())]
