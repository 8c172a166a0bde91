"""The queries about members, each with its share of the budget. Later ones use earlier ones' noisy answers only."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.config import Config
from gist_data.errors import GistError
from gist_data.evidence import SIGNALS
from gist_data.synthesis.guarantee.cohorts import measure_cohorts, members_a_cohort
from gist_data.synthesis.guarantee.members import MemberWindow
from gist_data.synthesis.guarantee.noise import Noise
from gist_data.synthesis.guarantee.segments import measure_segments
from gist_data.synthesis.guarantee.traits import MOST_LIKES, measure_correlations, measure_histograms
from gist_data.synthesis.noisy_statistics import LIKES_GROUPS, NoisyTastes, NoisyWindow, likes_group
from gist_data.synthesis.statistics import LIKED, ROLES, normalised

SHARES = {
    "members": 0.03,
    "means": 0.05,
    "categories": 0.28,
    "cohorts": 0.32,
    "histograms": 0.15,
    "correlations": 0.05,
    "signals": 0.06,
    "times": 0.06,
}
_USUAL_LENGTH = 0.55  # of a member's shares by category. Those who are more focused weigh a little less.
_PRIOR_SIGMAS = 3  # the population's say in a group's signals
_SIGMAS_OF_DOUBT = 6
_TIMES = ("days", "hours", "gaps")


@dataclass(frozen=True)
class _Means:
    likes: NDArray  # by period
    repeat_share: NDArray  # by period
    same_signal_chance: float
    kept_likes: float


def measure_tastes(
    windows: list[MemberWindow],
    member_segments: NDArray,
    has_pool: NDArray,
    config: Config,
    noise: Noise,
    *,
    sampled_share: float,
) -> NoisyTastes:
    """`has_pool` is by period and category."""
    min_users = config.cohorts.min_users
    smallest = members_a_cohort(min_users, noise, SHARES["cohorts"])
    segments = measure_segments(member_segments, config, noise, SHARES["members"], smallest=smallest)
    members = segments.members
    means = _measure_means(windows, members, noise)
    categories = _measure_categories(windows, has_pool, noise)
    likes = sparse.hstack([window.holds(LIKED) for window in windows], format="csr")
    cohorts = measure_cohorts(
        likes, categories[:, LIKED].ravel(), segments.of_member, segments.sizes, min_users, noise, SHARES["cohorts"]
    )
    histograms = measure_histograms(windows, config, noise, SHARES["histograms"], mean_likes=means.likes)
    correlations = measure_correlations(windows, histograms, members, noise, SHARES["correlations"])
    signals, times = _measure_signals(windows, noise), _measure_times(windows, noise)
    cohort_likes = cohorts.likes.reshape(-1, *has_pool.shape) * has_pool
    like_chances = histograms[0]["likes"].chances
    group_shares = np.bincount(likes_group(np.arange(len(like_chances))), like_chances)
    signal_mix = group_shares @ signals[0, : len(group_shares)].sum(axis=1)
    return NoisyTastes(
        members=members / sampled_share,
        category_ids=windows[0].profiles.category_ids.tolist(),
        cohort_shares=cohorts.shares.tolist(),
        cohort_segments=[segments.names[own] for own in cohorts.segments],
        windows=[
            NoisyWindow(
                traits=histograms[period],
                category_shares=categories[period].tolist(),
                signal_shares=signals[period].tolist(),
                cohort_likes=cohort_likes[:, period].tolist(),
                repeat_share=means.repeat_share[period],
                **{kind: own.tolist() for kind, own in times[period].items()},
            )
            for period in range(len(windows))
        ],
        correlations=correlations.tolist(),
        style_evenness=_evenness(means.same_signal_chance, signal_mix),
        persistence=min(means.kept_likes / max(means.likes[0], 1e-9), 1),
    )


def require_clear_members(tastes: NoisyTastes, rho: float, config: Config) -> None:
    """So far above a cohort's size that a log with fewer real members, which is refused sooner, would end here too."""
    if tastes.members < config.cohorts.min_users + _SIGMAS_OF_DOUBT * Noise(rho).sigma(SHARES["members"]):
        raise GistError(
            f"At privacy.epsilon = {config.privacy.epsilon:g} the noise drowns this log's members. Use a larger log, "
            "raise privacy.epsilon or remove it; `gist-data preview` says what the log affords."
        )


def _measure_means(windows: list[MemberWindow], members: float, noise: Noise) -> _Means:
    first, last = (window.holds(LIKED) for window in (windows[0], windows[-1]))
    counts = [*(window.traits["likes"] for window in windows), (first * last).sum(axis=1)]
    shares = [*(window.repeat_share for window in windows), windows[0].same_signal_chance]
    # Few members come near MOST_LIKES, so a count may take most of a row's length and hardly any row is clipped.
    scales = np.repeat([1 / MOST_LIKES / np.sqrt(len(counts) / 2), 0.3], [len(counts), len(shares)])
    rows = np.column_stack([*np.minimum(counts, MOST_LIKES), *shares]) * scales
    means = np.maximum(noise.sum(rows, SHARES["means"]) / scales / members, 0)
    likes, [kept], repeats, [same] = np.split(means, np.cumsum([len(windows), 1, len(windows)]))
    return _Means(likes, np.minimum(repeats, 1), same, kept)


def _measure_categories(windows: list[MemberWindow], has_pool: NDArray, noise: Noise) -> NDArray:
    """Shares of a window's events, by period, role and category."""
    rows = sparse.hstack([window.category_shares() for window in windows]) / (_USUAL_LENGTH * np.sqrt(len(windows)))
    sums = noise.sum(rows, SHARES["categories"]).reshape(len(windows), len(ROLES), -1)
    for period, is_pooled in enumerate(has_pool):
        sums[period, :, ~is_pooled] = 0
        for role in ROLES:
            sums[period, role, is_pooled] = _not_negative(sums[period, role, is_pooled])
    return sums / sums.sum(axis=(1, 2), keepdims=True)


def _measure_signals(windows: list[MemberWindow], noise: Noise) -> NDArray:
    """Shares of a member's events, by period, group of likes, role and signal."""
    groups = len(LIKES_GROUPS)
    rows = sparse.hstack([window.signal_shares(likes_group(window.traits["likes"]), groups) for window in windows])
    length = _USUAL_LENGTH * np.sqrt(len(windows))
    sums = noise.sum(rows / length, SHARES["signals"]).reshape(len(windows), groups, -1)
    for own in sums:
        everyone = normalised(_not_negative(own.sum(axis=0)))
        is_used = own.sum(axis=0) > 2 * np.sqrt(groups) * noise.sigma(SHARES["signals"])
        prior = _PRIOR_SIGMAS * noise.sigma(SHARES["signals"]) * everyone
        own[:] = np.where(is_used, np.maximum(own, 0) + prior, everyone * np.maximum(own.sum(axis=1), 1)[:, None])
    return normalised(sums, axis=2).reshape(len(windows), groups, len(ROLES), len(SIGNALS))


def _measure_times(windows: list[MemberWindow], noise: Noise) -> list[dict[str, NDArray]]:
    counts = [window.times[kind] for window in windows for kind in _TIMES]
    shares = [sparse.diags_array(1 / np.maximum(own.sum(axis=1), 1)) @ own for own in counts]
    sums = noise.sum(sparse.hstack(shares) / (_USUAL_LENGTH * np.sqrt(len(shares))), SHARES["times"])
    parts = iter(np.split(sums, np.cumsum([own.shape[1] for own in shares])))
    return [{kind: normalised(_not_negative(next(parts))) for kind in _TIMES} for _ in windows]


def _not_negative(sums: NDArray) -> NDArray:
    """The nearest positive values with the same total. Cutting off at 0 alone would add to every rare cell."""
    ordered = np.sort(sums)[::-1]
    cut = ((np.cumsum(ordered) - max(sums.sum(), 1e-6)) / np.arange(1, len(sums) + 1)).max()
    return np.maximum(sums - cut, 1e-9)


def _evenness(same_signal_chance: float, signal_mix: NDArray) -> float:
    by_chance = signal_mix @ signal_mix
    return 1 / float(np.clip((same_signal_chance - by_chance) / max(1 - by_chance, 1e-9), 1e-3, 0.9)) - 1
