"""The queries about members, each with its share of the budget. Later ones use earlier ones' noisy answers only."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.config import Config
from gist_data.evidence import SIGNALS
from gist_data.synthesis.draw.pools import Pool
from gist_data.synthesis.measure.accounting import sigma_of
from gist_data.synthesis.measure.cohorts import measure_cohorts, members_a_cohort
from gist_data.synthesis.measure.members import TIMES, Members, MemberWindow
from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.measure.pairs import MOST_PAIRED, measure_pairs
from gist_data.synthesis.measure.segments import measure_segments
from gist_data.synthesis.measure.sequences import measure_sequences
from gist_data.synthesis.measure.traits import Traits, measure_correlations, measure_histograms, with_mean
from gist_data.synthesis.model import (
    LIKED,
    LIKES_GROUPS,
    ROLES,
    NoisyTastes,
    NoisyWindow,
    likes_group,
    normalised,
)

SHARES = {
    "members": 0.02,
    "means": 0.03,
    "categories": 0.23,
    "cohorts": 0.14,
    "pairs": 0.29,
    "histograms": 0.11,
    "correlations": 0.03,
    "signals": 0.04,
    "times": 0.04,
    "sequences": 0.07,
}
_USUAL_LENGTH = 0.55  # the usual L2 norm of a member's shares. More focused members are clipped, and weigh less.
_PRIOR_SIGMAS = 3  # the weight of the population's signals as the prior of a group's
_SIGMAS_OF_A_FIGURE = 2.5  # a smaller figure is taken for 0, so that noise invents no repeats or signals
_SIGMAS_OF_DOUBT = 6
_LONG_HISTORY = 0.9  # the quantile of lengths up to which a member weighs by their events, in the share of repeats


@dataclass(frozen=True)
class _Means:
    likes: NDArray  # by period
    repeat_share: NDArray  # by period
    same_signal_chance: float
    kept_likes: float


def measure_tastes(
    real: Members, pools: list[Pool], config: Config, noise: Noise, *, sampled_share: float = 1
) -> tuple[NoisyTastes, NDArray]:
    """Returns the fit, and how many members each of its cohorts really has."""
    windows, min_users = real.windows, config.cohorts.min_users
    has_pool = np.array([pool.sizes(real.category_ids) > 0 for pool in pools])
    smallest = members_a_cohort(min_users, noise.sigma(SHARES["cohorts"]))
    segments = measure_segments(real.segments, config, noise, SHARES["members"], smallest=smallest)
    members = segments.members
    histograms = measure_histograms(windows, config, noise, SHARES["histograms"])
    means = _measure_means(windows, histograms, members, noise)
    for traits, mean in zip(histograms, means.likes, strict=True):
        traits["likes"] = with_mean(traits["likes"], mean)
    categories = _measure_categories(windows, has_pool, noise)
    likes = sparse.hstack([window.likes for window in windows], format="csr")
    cohorts = measure_cohorts(
        likes, categories[:, LIKED].ravel(), segments.of_member, segments.sizes, min_users, noise, SHARES["cohorts"]
    )
    paired = np.sort(np.argsort(-categories[:, LIKED].sum(axis=0), kind="stable")[:MOST_PAIRED])
    pairs = measure_pairs([window.likes[:, paired] for window in windows], noise, SHARES["pairs"]) / members
    correlations = measure_correlations(windows, histograms, members, noise, SHARES["correlations"])
    signals = _measure_signals(windows, config, noise)
    times = _measure_times(windows, config.window.days, noise)

    cohort_likes = cohorts.likes.reshape(-1, *has_pool.shape) * has_pool
    like_chances = histograms[0]["likes"].chances
    group_shares = np.bincount(likes_group(np.arange(len(like_chances))), like_chances)
    signal_mix = group_shares @ signals[0, : len(group_shares)].sum(axis=1)
    tastes = NoisyTastes(
        members=members / sampled_share,
        category_ids=real.category_ids.tolist(),
        cohort_members=cohorts.members.tolist(),
        cohort_shares=cohorts.shares.tolist(),
        cohort_segments=[segments.names[position] for position in cohorts.segments],
        windows=[
            NoisyWindow(
                traits=histograms[period],
                category_shares=categories[period].tolist(),
                signal_shares=signals[period].tolist(),
                cohort_likes=cohort_likes[:, period].tolist(),
                paired=paired.tolist(),
                pairs=pairs[period].tolist(),
                repeat_share=means.repeat_share[period],
                **{kind: chances.tolist() for kind, chances in times[period].items()},
            )
            for period in range(len(windows))
        ],
        pairs_sigma=noise.sigma(SHARES["pairs"]) * np.sqrt(len(windows)) / members,
        correlations=correlations.tolist(),
        style_evenness=_evenness(means.same_signal_chance, signal_mix),
        persistence=min(means.kept_likes / max(means.likes[0], 1e-9), 1),
        sequences=measure_sequences(real.sequence_figures, noise, SHARES["sequences"]),
    )
    return tastes, cohorts.true_members


def fewest_clear_members(rho: float, min_users: int) -> float:
    """Returns a noisy count of members that a log with fewer than `min_users` real ones almost never reaches."""
    return min_users + _SIGMAS_OF_DOUBT * sigma_of(SHARES["members"] * rho)


def _measure_means(windows: list[MemberWindow], histograms: list[Traits], members: float, noise: Noise) -> _Means:
    """Each value is scaled to lie between -1 and 1, by bounds that the noisy histograms give."""
    most_likes = max(traits["likes"].edges[-1] for traits in histograms)
    long_history = histograms[0]["events"].quantiles(np.array(_LONG_HISTORY))
    heaviness = [np.minimum(window.traits["events"] / long_history, 1) for window in windows]
    kept_likes = (windows[0].likes * windows[-1].likes).sum(axis=1)
    columns = [
        *(window.traits["likes"] / most_likes for window in windows),
        *heaviness,
        *(weight * window.repeat_share for weight, window in zip(heaviness, windows, strict=True)),
        kept_likes / most_likes,
        windows[0].same_signal_chance,
    ]
    length = np.sqrt(len(columns))
    rows = (2 * np.minimum(np.column_stack(columns), 1) - 1) / length
    means = np.clip((noise.sum(rows, SHARES["means"]) * length / members + 1) / 2, 1e-9, 1)
    likes, weights, repeats = means[:-2].reshape(3, -1)
    mean_kept_likes, same_signal_chance = means[-2:]
    is_clear = repeats > _SIGMAS_OF_A_FIGURE * noise.sigma(SHARES["means"]) * length / members / 2
    return _Means(
        likes=most_likes * likes,
        repeat_share=np.minimum(is_clear * repeats / weights, 1),
        same_signal_chance=same_signal_chance,
        kept_likes=most_likes * mean_kept_likes,
    )


def _measure_categories(windows: list[MemberWindow], has_pool: NDArray, noise: Noise) -> NDArray:
    """Returns the shares of a window's events, by period, role and category."""
    rows = sparse.hstack([window.category_shares for window in windows]) / (_USUAL_LENGTH * np.sqrt(len(windows)))
    sums = noise.sum(rows, SHARES["categories"]).reshape(len(windows), len(ROLES), -1)
    for period, is_pooled in enumerate(has_pool):
        sums[period, :, ~is_pooled] = 0
        for role in ROLES:
            sums[period, role, is_pooled] = _not_negative(sums[period, role, is_pooled])
    return sums / sums.sum(axis=(1, 2), keepdims=True)


def _measure_signals(windows: list[MemberWindow], config: Config, noise: Noise) -> NDArray:
    """Returns the shares of a member's events, by period, group of likes, role and signal."""
    groups = len(LIKES_GROUPS)
    in_group = [np.eye(groups)[likes_group(window.traits["likes"])] for window in windows]
    blocks = [
        one_hot[..., None, None] * window.signal_shares[:, None]
        for one_hot, window in zip(in_group, windows, strict=True)
    ]
    rows = np.hstack([block.reshape(len(block), -1) for block in blocks])
    length = _USUAL_LENGTH * np.sqrt(len(windows))
    sums = noise.sum(rows / length, SHARES["signals"]).reshape(len(windows), groups, -1)
    is_configured = np.tile([bool(getattr(config.signals, signal)) for signal in SIGNALS], len(ROLES))
    for period in range(len(windows)):
        sums[period] = _smoothed_signals(sums[period], is_configured, noise.sigma(SHARES["signals"]))
    return normalised(sums, axis=2).reshape(len(windows), groups, len(ROLES), len(SIGNALS))


def _smoothed_signals(sums: NDArray, is_configured: NDArray, sigma: float) -> NDArray:
    """Shrinks each group's row of sums, by role and signal, towards the whole population's."""
    totals = sums.sum(axis=0) * is_configured
    is_clear = totals > _SIGMAS_OF_A_FIGURE * np.sqrt(len(sums)) * sigma
    # A signal is kept if it is clear in any role. If none is clear, all are kept.
    is_kept = np.tile(is_clear.reshape(len(ROLES), -1).any(axis=0), len(ROLES)) | ~is_clear.any()
    population = normalised(_not_negative(totals) * is_kept * is_configured)
    prior = _PRIOR_SIGMAS * sigma * population
    group_totals = np.maximum(sums.sum(axis=1), 1)[:, None]
    return np.where(is_clear, np.maximum(sums, 0) + prior, population * group_totals)


def _measure_times(windows: list[MemberWindow], days: int, noise: Noise) -> list[dict[str, NDArray]]:
    rows = sparse.hstack([window.time_shares for window in windows])
    sums = noise.sum(rows / (_USUAL_LENGTH * np.sqrt(len(TIMES) * len(windows))), SHARES["times"])
    by_period = []
    for row in sums.reshape(len(windows), -1):
        parts = np.split(row, [days, days + 24])
        by_period.append({kind: normalised(_not_negative(part)) for kind, part in zip(TIMES, parts, strict=True)})
    return by_period


def _not_negative(sums: NDArray) -> NDArray:
    """Projects onto the simplex of the same total. Merely cutting off at 0 would add to every rare cell."""
    ordered = np.sort(sums)[::-1]
    cut = ((np.cumsum(ordered) - max(sums.sum(), 1e-6)) / np.arange(1, len(sums) + 1)).max()
    return np.maximum(sums - cut, 1e-9)


def _evenness(same_signal_chance: float, signal_mix: NDArray) -> float:
    """Estimates the Dirichlet concentration of members' signal mixes, by the method of moments."""
    by_chance = signal_mix @ signal_mix
    overdispersion = (same_signal_chance - by_chance) / max(1 - by_chance, 1e-9)
    return 1 / float(np.clip(overdispersion, 1e-3, 0.9)) - 1
