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
_TAIL_BINS, _TAIL_SIGMAS = 3, 2.5

Traits = dict[str, Histogram]


def measure_histograms(windows: list[MemberWindow], config: Config, noise: Noise, share: float) -> list[Traits]:
    edges = _edges(config)
    blank = {name: Histogram(edges=own, chances=[]) for name, own in edges.items()}
    one_hot = [
        sparse.eye_array(len(edges[name]) - 1, format="csr")[blank[name].bins(window.traits[name])]
        for window in windows
        for name in edges
    ]
    length = np.sqrt(len(one_hot))
    counts = noise.sum(sparse.hstack(one_hot) / length, share) * length
    parts = iter(np.split(counts, np.cumsum([own.shape[1] for own in one_hot])))
    measured = []
    for _ in windows:
        chances = {name: _without_empty_tail(next(parts), noise.sigma(share) * length) for name in edges}
        measured.append(
            {name: Histogram(edges=edges[name][: len(own) + 1], chances=own.tolist()) for name, own in chances.items()}
        )
    return measured


def measure_correlations(
    windows: list[MemberWindow], histograms: list[Traits], members: float, noise: Noise, share: float
) -> NDArray:
    """From how often two traits lie on the same side of their medians."""
    pairs = [(window.traits[name], own[name]) for window, own in zip(windows, histograms, strict=True) for name in own]
    sides = np.column_stack([_side(histogram.ranks(values)) for values, histogram in pairs])
    first, second = np.triu_indices(len(pairs), k=1)
    length = np.sqrt(len(first))
    agreement = noise.sum(sides[:, first] * sides[:, second] / length, share) * length / members

    grid = (np.arange(1_000) + 0.5) / 1_000
    typical = np.column_stack([_side(histogram.ranks(histogram.quantiles(grid))) for _, histogram in pairs])
    covariance = agreement - typical.mean(axis=0)[first] * typical.mean(axis=0)[second]
    slopes = np.maximum(ndtri(grid) @ typical / len(grid), 0.1)  # of each side on its normal score
    correlations = np.eye(len(pairs))
    correlations[first, second] = correlations[second, first] = np.clip(
        covariance / (slopes[first] * slopes[second]), -0.95, 0.95
    )
    values, axes = np.linalg.eigh(correlations)
    correlations = axes * np.maximum(values, 0.01) @ axes.T
    return correlations / np.sqrt(np.outer(correlations.diagonal(), correlations.diagonal()))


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


def _side(ranks: NDArray) -> NDArray:
    return np.clip(4 * (ranks - 0.5), -1, 1)


def _without_empty_tail(counts: NDArray, sigma: float) -> NDArray:
    """Chances that end with the last bins that stand above the noise, or noise would draw giant histories."""
    ahead = np.convolve(counts, np.ones(_TAIL_BINS))[_TAIL_BINS - 1 :]
    is_empty = (ahead < _TAIL_SIGMAS * sigma * np.sqrt(_TAIL_BINS)) & (np.arange(len(counts)) > counts.argmax())
    has_more = np.maximum.accumulate(counts[::-1])[::-1] > 2 * _TAIL_SIGMAS * sigma
    ends = np.flatnonzero(is_empty & ~has_more)
    return normalised(np.maximum(counts[: ends[0] + 1 if len(ends) else None], 1e-6))


def with_mean(histogram: Histogram, mean: float) -> Histogram:
    """The nearest histogram of 0, 1, 2 and so on that has this mean, which was measured more surely."""
    values = np.arange(len(histogram.chances))
    tilted = normalised(np.array(histogram.chances) * np.exp(np.linspace(-0.5, 0.5, 501)[:, None] * values), axis=1)
    return Histogram(edges=histogram.edges, chances=tilted[np.abs(tilted @ values - mean).argmin()].tolist())
