"""One history's events by category and signal.

A mean of ten people is blurred: it holds a little of everyone's interests. So a history first picks a few foci, each
as often as the members have it, and only then spreads its events.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gist_data.evidence import SIGNALS
from gist_data.synthesis.statistics import LIKED, ROLES, SHUNNED, STRAY, CohortTastes, Tastes, normalised

_BACKGROUND_SHARE = 0.1
_PRIOR_HOLDERS = 1  # the population's say in a focus's size and signals
_FOCUS_EVENNESS = 8  # gamma shape of the noise on a focus's size


@dataclass(frozen=True)
class Leanings:
    """A history's own luck, which it carries into the next window."""

    member: float
    foci: NDArray  # uniform, for each focus role and category


@dataclass(frozen=True)
class _Foci:
    weights: NDArray  # by category and signal
    is_focus: NDArray
    share: float  # of the history's events


def draw_leanings(tastes: Tastes, rng: np.random.Generator) -> Leanings:
    return Leanings(rng.random(), rng.random((2, len(tastes.category_ids))))


def carried_over(old: Leanings, fresh: Leanings, persistence: float, rng: np.random.Generator) -> Leanings:
    return Leanings(old.member, np.where(rng.random(old.foci.shape) < persistence, old.foci, fresh.foci))


def draw_counts(
    tastes: Tastes, cohort: CohortTastes, length: int, leanings: Leanings, rng: np.random.Generator
) -> NDArray:
    holders, shares = _by_role_and_category(cohort, len(tastes.category_ids))
    foci = _draw_foci(tastes, cohort, holders, shares, leanings, rng)
    strays = _strays(tastes, cohort, shares[STRAY]) * ~foci.is_focus[:, None]
    weights = foci.weights + max(1 - foci.share, 0) * normalised(strays)
    if not weights.any():  # the members share nothing, and neither does the population
        weights += tastes.signal_mix

    signal_mix = rng.dirichlet(tastes.style_evenness * cohort.signal_mix + 1e-9)
    weights = normalised(weights, axis=0) * (signal_mix + 1e-12)
    return rng.multinomial(length, normalised(weights).ravel()).reshape(weights.shape)


def _by_role_and_category(cohort: CohortTastes, categories: int) -> tuple[NDArray, NDArray]:
    holders, shares = np.zeros(len(ROLES) * categories, dtype=int), np.zeros((len(ROLES) * categories, len(SIGNALS)))
    holders[cohort.cells], shares[cohort.cells] = cohort.holders, cohort.shares
    return holders.reshape(len(ROLES), -1), shares.reshape(len(ROLES), -1, len(SIGNALS))


def _draw_foci(
    tastes: Tastes,
    cohort: CohortTastes,
    holders: NDArray,
    shares: NDArray,
    leanings: Leanings,
    rng: np.random.Generator,
) -> _Foci:
    """As many liked and shunned categories as one member has. The background makes up for those that were dropped."""
    wanted = cohort.focus_counts[int(leanings.member * len(cohort.focus_counts))]
    weights, is_focus, focus_share = np.zeros(shares.shape[1:]), np.zeros(shares.shape[1], dtype=bool), 0.0
    for role in (LIKED, SHUNNED):
        dropped = cohort.focus_counts[:, role].sum() - holders[role].sum()
        rates = np.where(is_focus, 0, holders[role] + dropped * tastes.background_foci[role])
        chosen = _pareto_sample(rates, wanted[role], leanings.foci[role])
        if not len(chosen):
            continue
        summed = shares[role, chosen] + _PRIOR_HOLDERS * tastes.usual_shares[role, chosen]
        sizes = normalised(summed / (holders[role, chosen, None] + _PRIOR_HOLDERS))
        share = tastes.share_by_count[role][len(chosen)]
        noise = rng.gamma(_FOCUS_EVENNESS, 1 / _FOCUS_EVENNESS, (len(chosen), 1))
        weights[chosen] = share * sizes * noise
        is_focus[chosen] = True
        focus_share += share
    return _Foci(weights, is_focus, focus_share)


def _strays(tastes: Tastes, cohort: CohortTastes, shared: NDArray) -> NDArray:
    """The cohort's shared ones, the background in place of those that it dropped, and a little of everyone's."""
    dropped_share = max(cohort.stray_share - shared.sum(), 0)
    own = normalised(shared + dropped_share * tastes.dropped_strays)
    return (1 - _BACKGROUND_SHARE) * own + _BACKGROUND_SHARE * tastes.all_strays


def _pareto_sample(rates: NDArray, count: int, luck: NDArray) -> NDArray:
    """`count` categories, each about as often as its rate says."""
    possible = np.flatnonzero(rates)
    if not count or not len(possible):
        return possible[:0]
    chances = np.minimum(rates[possible] * count / rates.sum(), 0.999)
    ranks = luck[possible] / (1 - luck[possible]) * (1 - chances) / chances
    return possible[np.argsort(ranks)[:count]]
