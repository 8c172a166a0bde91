"""Vectors for the words of texts. They tell brands, teams and names apart, which embeddings blur."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff"  # Thai, Japanese and Chinese, where each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]{{2,}}")


def tf_idf(texts: Sequence[str]) -> sparse.csr_array:
    """Returns a unit vector for each text. A text with no word counts as one word."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    vectorizer = TfidfVectorizer(analyzer=lambda text: _WORD.findall(text.lower()) or [text], dtype=np.float32)
    return sparse.csr_array(vectorizer.fit_transform(texts))
