"""How members' lengths, likes, dislikes and sessions are distributed, and how they go together."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from gist_data.config import Config
from gist_data.synthesis.measure.members import MemberWindow
from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import Histogram, normalised
from gist_data.synthesis.participants import MAX_SAMPLED_EVENTS

_MOST_LIKES = 20
_BIN_GROWTH = 1.35
_TAIL_BINS = 3
_TAIL_SIGMAS = 2.5
_QUANTILE_POINTS = 1_000
_STRONGEST_CORRELATION = 0.95
_SMALLEST_EIGENVALUE = 0.01

Traits = dict[str, Histogram]


def measure_histograms(windows: list[MemberWindow], config: Config, noise: Noise, share: float) -> list[Traits]:
    edges = _edges(config)
    blank = {name: Histogram(edges=trait_edges, chances=[]) for name, trait_edges in edges.items()}
    one_hot = [
        sparse.eye_array(len(edges[name]) - 1, format="csr")[blank[name].bins(window.traits[name])]
        for window in windows
        for name in edges
    ]
    length = np.sqrt(len(one_hot))
    counts = noise.sum(sparse.hstack(one_hot) / length, share) * length
    parts = iter(np.split(counts, np.cumsum([block.shape[1] for block in one_hot])))
    measured = []
    for _ in windows:
        traits = {}
        for name in edges:
            chances = _without_empty_tail(next(parts), noise.sigma(share) * length)
            traits[name] = Histogram(edges=edges[name][: len(chances) + 1], chances=chances.tolist())
        measured.append(traits)
    return measured


def measure_correlations(
    windows: list[MemberWindow], histograms: list[Traits], members: float, noise: Noise, share: float
) -> NDArray:
    """Estimates a Gaussian copula's correlations from how often two traits lie on the same side of their medians."""
    traits = [
        (window.traits[name], histogram)
        for window, by_name in zip(windows, histograms, strict=True)
        for name, histogram in by_name.items()
    ]
    signs = np.column_stack([_soft_sign(histogram.ranks(values)) for values, histogram in traits])
    first, second = np.triu_indices(len(traits), k=1)
    length = np.sqrt(len(first))
    agreement = noise.sum(signs[:, first] * signs[:, second] / length, share) * length / members

    grid = (np.arange(_QUANTILE_POINTS) + 0.5) / _QUANTILE_POINTS
    grid_signs = np.column_stack([_soft_sign(histogram.ranks(histogram.quantiles(grid))) for _, histogram in traits])
    mean_signs = grid_signs.mean(axis=0)
    covariance = agreement - mean_signs[first] * mean_signs[second]
    slopes = np.maximum(ndtri(grid) @ grid_signs / len(grid), 0.1)  # each sign's regression on its normal score
    pairwise = np.clip(covariance / (slopes[first] * slopes[second]), -_STRONGEST_CORRELATION, _STRONGEST_CORRELATION)
    correlations = np.eye(len(traits))
    correlations[first, second] = correlations[second, first] = pairwise
    return _positive_definite(correlations)


def _positive_definite(correlations: NDArray) -> NDArray:
    """Makes a valid correlation matrix, by clipping the eigenvalues and scaling the diagonal back to 1."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    clipped = eigenvectors * np.maximum(eigenvalues, _SMALLEST_EIGENVALUE) @ eigenvectors.T
    return clipped / np.sqrt(np.outer(clipped.diagonal(), clipped.diagonal()))


def _edges(config: Config) -> dict[str, list[int]]:
    def growing(low: int, high: int) -> list[int]:
        steps = int(np.log(high / low) / np.log(_BIN_GROWTH)) + 2
        return np.unique(np.geomspace(low, high, steps).round().astype(int)).tolist()

    shortest = config.cohorts.min_events
    return {
        "events": growing(shortest, max(MAX_SAMPLED_EVENTS, 4 * shortest)),
        "likes": list(range(_MOST_LIKES + 2)),
        "dislikes": [0, *growing(1, _MOST_LIKES)],
        "active_days": growing(1, config.window.days + 1),
        "sessions": growing(1, MAX_SAMPLED_EVENTS // 5),
    }


def _soft_sign(ranks: NDArray) -> NDArray:
    """Returns -1 in the lowest quarter, 1 in the highest, and a straight line between them."""
    return np.clip(4 * (ranks - 0.5), -1, 1)


def _without_empty_tail(counts: NDArray, sigma: float) -> NDArray:
    """Returns chances that end at the last bins above the noise, since noise in the tail would draw giant histories."""
    ahead = np.convolve(counts, np.ones(_TAIL_BINS))[_TAIL_BINS - 1 :]
    is_empty = (ahead < _TAIL_SIGMAS * sigma * np.sqrt(_TAIL_BINS)) & (np.arange(len(counts)) > counts.argmax())
    has_more = np.maximum.accumulate(counts[::-1])[::-1] > 2 * _TAIL_SIGMAS * sigma
    ends = np.flatnonzero(is_empty & ~has_more)
    if len(ends):
        counts = counts[: ends[0] + 1]
    return normalised(np.maximum(counts, 1e-6))


def with_mean(histogram: Histogram, mean: float) -> Histogram:
    """Tilts a histogram of 0, 1, 2 and so on exponentially to this mean, which was measured with less noise."""
    values = np.arange(len(histogram.chances))
    tilts = np.linspace(-0.5, 0.5, 501)
    candidates = normalised(np.array(histogram.chances) * np.exp(tilts[:, None] * values), axis=1)
    closest = np.abs(candidates @ values - mean).argmin()
    return Histogram(edges=histogram.edges, chances=candidates[closest].tolist())
