"""How well each item's text supports its label, by a classifier that is fitted to the other items' labels.

It is linear discriminant analysis, with its confidence fitted too. So where texts do not show their subject, as
film titles do not show a genre, it contradicts nothing.
"""

import math
import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from gist_data.engine.cores import side_by_side
from gist_data.taxonomy.model import Labels, fit_sample
from gist_data.text.embeddings import Embedder, unit
from gist_data.text.repeats import without_numbered_parts, without_numbers

_LOWEST_ODDS, _HIGHEST_ODDS = 5, 9  # against a label, at which it is contradicted
_FOLDS = 5
_FITTED_TEXTS = 20_000
_FEWEST_TEXTS = 5  # of a category, for it to be judged or suggested
_TEXTS_FOR_A_MEAN = 20  # with so few, a category's mean is rough, and the evidence on its items counts half
_TEXTS_FOR_A_COVARIANCE = 1_000
_WRONG_LABELS = 0.1  # the share that fitting the confidence allows for
_CONFIDENCES = np.geomspace(1, 50, 40)
_TEXTS_FOR_THE_CONFIDENCE = 4_000


def label_support(
    labels: Labels, items: pd.DataFrame, embedder: Embedder, *, more_examples: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Returns `support` and `rival_id` for the common items with a sure label, under their positions.

    Support is the log of the odds of the label against its strongest rival. It takes the odds with and without the
    categories' sizes, whichever is kinder to the label, so that neither a large nor a small rival wins by size.
    """
    judged = pd.DataFrame({"text": items["item_text"].to_numpy(), "category_id": labels.category_ids})
    judged = judged[labels.is_sure & items["is_common"].to_numpy()]
    examples = _examples(pd.concat([judged, more_examples]))
    if examples["category_id"].nunique() < 2:
        return pd.DataFrame({"support": np.empty(0), "rival_id": np.empty(0, dtype=np.int64)})
    judged = judged[judged["category_id"].isin(examples["category_id"])]
    classifier = _Classifier(embedder.embed(examples["text"].tolist()), examples)
    parts, start = [], 0
    for vectors in embedder.blocks(judged["text"].tolist()):
        parts.append(classifier.support(vectors, judged.iloc[start : start + len(vectors)]))
        start += len(vectors)
    return pd.concat(parts)


def contradicted(support: pd.DataFrame, categories: int) -> pd.Index:
    """Finds the labels that a rival beats by long odds. Among more rivals, one wins more often by chance."""
    odds = np.clip(categories - 1, _LOWEST_ODDS, _HIGHEST_ODDS)
    return support.index[support["support"] < -math.log(odds)]


def _examples(judged: pd.DataFrame) -> pd.DataFrame:
    """Samples each category in proportion to its size. Repeats count once, or they would vouch for each other."""
    share, rows = min(_FITTED_TEXTS / max(len(judged), 1), 1), []
    for category_id, texts in judged.groupby("category_id")["text"]:
        size = max(math.ceil(share * len(texts)), 10 * _FEWEST_TEXTS)
        sample = without_numbered_parts(fit_sample(texts, size))
        if len(sample) >= _FEWEST_TEXTS:
            rows += [(text, category_id) for text in sample]
    return pd.DataFrame(rows, columns=["text", "category_id"])


class _Classifier:
    """Each text is judged by a fit to the other folds, so that neither it nor its numbered parts have a say."""

    def __init__(self, vectors: NDArray, examples: pd.DataFrame) -> None:
        self._ids, places, sizes = np.unique(examples["category_id"], return_inverse=True, return_counts=True)
        self._log_sizes, self._trust = np.log(sizes), sizes / (sizes + _TEXTS_FOR_A_MEAN)
        folds = _folds(examples["text"])
        others = (folds != fold for fold in range(_FOLDS))
        self._fitted = list(side_by_side(lambda rows: _fit(vectors[rows], places[rows], len(sizes)), others))

        rows = slice(None, None, 1 + len(vectors) // _TEXTS_FOR_THE_CONFIDENCE)
        fits = self._fits(vectors[rows], folds[rows])

        def likelihood(confidence: float) -> float:
            chances = softmax(confidence * fits + self._log_sizes, axis=1)[np.arange(len(fits)), places[rows]]
            return np.log((1 - _WRONG_LABELS) * chances + _WRONG_LABELS / len(sizes)).sum()

        self._confidence = _CONFIDENCES[np.argmax(list(side_by_side(likelihood, _CONFIDENCES)))]

    def support(self, vectors: NDArray, judged: pd.DataFrame) -> pd.DataFrame:
        rows, places = np.arange(len(vectors)), np.searchsorted(self._ids, judged["category_id"])
        scores = self._confidence * self._fits(vectors, _folds(judged["text"]))
        by_size = np.maximum(self._log_sizes[places, None] - self._log_sizes, 0)
        odds = (scores[rows, places, None] - scores + by_size) * self._trust[places, None]
        odds[rows, places] = np.inf
        return pd.DataFrame(
            {"support": odds.min(axis=1).round(3), "rival_id": self._ids[odds.argmin(axis=1)]}, judged.index
        )

    def _fits(self, vectors: NDArray, folds: NDArray) -> NDArray:
        fits = np.empty((len(vectors), len(self._ids)), dtype=np.float32)
        for fold, fits_of in enumerate(self._fitted):
            fits[folds == fold] = fits_of(vectors[folds == fold])
        return fits


def _folds(texts: pd.Series) -> NDArray:
    return np.array([zlib.crc32(without_numbers(text).encode(errors="replace")) % _FOLDS for text in texts])


def _fit(vectors: NDArray, places: NDArray, categories: int) -> Callable[[NDArray], NDArray]:
    """Returns a function that gives the cosines to each category's mean.

    It plays down what varies within a category, such as a brand, and the less so the fewer texts there are.
    """

    def means_of(rows: NDArray) -> NDArray:
        return pd.DataFrame(rows).groupby(places).mean().reindex(range(categories), fill_value=0).to_numpy()

    mean, residuals = vectors.mean(axis=0), vectors - means_of(vectors)[places]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    shrinkage = max(0.5, _TEXTS_FOR_A_COVARIANCE / (_TEXTS_FOR_A_COVARIANCE + len(residuals)))
    shrunk = (1 - shrinkage) * variances + shrinkage * vectors.var(axis=0).mean()
    whitening = axes / np.sqrt(np.maximum(shrunk, 1e-9))
    means = unit(means_of(unit((vectors - mean) @ whitening)))
    return lambda rows: unit((rows - mean) @ whitening) @ means.T
