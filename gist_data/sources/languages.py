"""Whether a catalogue's text is in a language that the English embedding models cannot read."""

import re
from collections.abc import Sequence

import py3langid

from gist_data.config import DEFAULT_EMBEDDING_MODEL, LABELLING_EMBEDDING_MODEL, MULTILINGUAL_EMBEDDING_MODEL, Embedding

_TEXTS, _TEXTS_A_PASSAGE, _WORDS_A_TEXT = 500, 5, 20
_FOREIGN_SHARE = 0.3
_LEAD_OVER_ENGLISH = 15  # in log-likelihood; names and hashtags lean a little to any language


def embedding_for(configured: Embedding, *, is_foreign: bool, kept_model: str | None) -> Embedding:
    """Where the config names no model, the language chooses. Kept categories hold on to the one that made them."""
    is_multilingual = kept_model == MULTILINGUAL_EMBEDDING_MODEL if kept_model else is_foreign
    if configured.names_a_model or not is_multilingual:
        return configured
    return configured.model_copy(update={"model": MULTILINGUAL_EMBEDDING_MODEL})


def language_warnings(model: str, texts: Sequence[str]) -> list[str]:
    if model not in (DEFAULT_EMBEDDING_MODEL, LABELLING_EMBEDDING_MODEL) or not is_foreign(texts):
        return []
    return [
        "Much of the items' text is not English, which is all that the embedding model reads. "
        f'Set embedding.model = "{MULTILINGUAL_EMBEDDING_MODEL}".'
    ]


def is_foreign(texts: Sequence[str]) -> bool:
    """Whether much of the text is not English. A title is too short to tell by, so a few are read together."""
    sample = list(dict.fromkeys(texts[:: len(texts) // _TEXTS + 1]))
    verdicts = []
    for start in range(0, len(sample), _TEXTS_A_PASSAGE):
        texts_of_passage = sample[start : start + _TEXTS_A_PASSAGE]
        words = [word for text in texts_of_passage for word in re.findall(r"[^\W\d_]+", text.lower())[:_WORDS_A_TEXT]]
        verdicts.append(_is_foreign_passage(" ".join(dict.fromkeys(words))))
    return sum(verdicts) > _FOREIGN_SHARE * len(verdicts)


def _is_foreign_passage(passage: str) -> bool:
    non_ascii = sum(not letter.isascii() for letter in passage)
    if 2 * non_ascii > len(passage.replace(" ", "")):
        return True
    likelihoods = dict(py3langid.rank(passage))
    return bool(passage) and max(likelihoods.values()) - likelihoods["en"] > _LEAD_OVER_ENGLISH
