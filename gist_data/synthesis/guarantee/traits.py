"""How members' lengths, likes, dislikes and sessions are distributed, and how they go together."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from gist_data.config import Config
from gist_data.synthesis.fit.profiles import MAX_SAMPLED_EVENTS
from gist_data.synthesis.guarantee.members import MemberWindow
from gist_data.synthesis.guarantee.noise import Noise
from gist_data.synthesis.noisy_statistics import Histogram
from gist_data.synthesis.statistics import normalised

MOST_LIKES = 20
_BIN_GROWTH = 1.35
_TAIL_BINS, _TAIL_SIGMAS = 3, 2.5

Traits = dict[str, Histogram]


def measure_histograms(
    windows: list[MemberWindow], config: Config, noise: Noise, share: float, *, mean_likes: NDArray
) -> list[Traits]:
    """`mean_likes`, for each window, is a noisy figure that is surer than its histogram."""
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
    for mean in mean_likes:
        chances = {name: _without_empty_tail(next(parts), noise.sigma(share) * length) for name in edges}
        chances["likes"] = _tilted(chances["likes"], mean)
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
        "likes": list(range(MOST_LIKES + 2)),
        "dislikes": [0, *growing(1, MOST_LIKES)],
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


def _tilted(chances: NDArray, mean: float) -> NDArray:
    """The nearest chances of 0, 1, 2 and so on that have this mean."""
    from scipy.optimize import brentq  # slow to import

    values = np.arange(len(chances))

    def tilt(slope: float) -> NDArray:
        return normalised(chances * np.exp(slope * values))

    if not tilt(-1) @ values < mean < tilt(1) @ values:
        return chances
    return tilt(brentq(lambda slope: tilt(slope) @ values - mean, -1, 1))
