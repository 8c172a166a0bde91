"""Converts between ε and the ρ of zero-concentrated differential privacy, which adds up, by OpenDP's accounting."""

import functools
import math
from typing import Any

_RHO_AT_FOUR, _MEMBERS_AT_FOUR, _AT_CATEGORIES = 0.311, 1_400, 40  # measured; see docs/guarantee.md
_FEWEST_SAMPLED, _TIMES_THE_NEEDED = 20_000, 8
_EPSILONS_OFFERED = (0.5, 1, 2, 4, 8)


def gaussian(scale: float) -> Any:
    """OpenDP's discrete Gaussian on a vector of whole numbers. It takes no seed."""
    from opendp import domains, measurements, metrics, mod  # its prelude takes seconds to import

    mod.enable_features("contrib")
    vectors = domains.vector_domain(domains.atom_domain(T="i64"))
    return measurements.make_gaussian(vectors, metrics.l2_distance(T=float), scale)


def epsilon_of(rho: float, delta: float) -> float:
    from opendp.combinators import make_fix_delta, make_zCDP_to_approxDP

    return make_fix_delta(make_zCDP_to_approxDP(gaussian(sigma_of(rho))), delta).map(1.0)[0] if rho else 0.0


@functools.cache
def rho_of(epsilon: float, delta: float) -> float:
    """The most that stays within ε."""
    low, high = 0.0, epsilon
    for _ in range(32):
        middle = (low + high) / 2
        low, high = (middle, high) if epsilon_of(middle, delta) <= epsilon else (low, middle)
    return low


def sigma_of(rho: float) -> float:
    """The noise that spends ρ on a sum to which one user adds a vector of length 1."""
    return 1 / math.sqrt(2 * rho)


def members_needed(rho: float, *, categories: int, periods: int) -> int:
    """For the noise to leave interests and the category mix about as faithful as a real sample's."""
    cells = periods * max(categories, _AT_CATEGORIES / 2) / _AT_CATEGORIES
    return round(_MEMBERS_AT_FOUR * math.sqrt(_RHO_AT_FOUR / rho) * cells**0.8)


def affordable_epsilon(members: int, delta: float, *, categories: int | None, periods: int) -> float | None:
    """The lowest of some round values that so many members can bear."""
    for epsilon in _EPSILONS_OFFERED:
        if members >= members_needed(rho_of(epsilon, delta), categories=categories or _AT_CATEGORIES, periods=periods):
            return epsilon
    return None


def share_that_suffices(eligible_users: float, rho: float, *, categories: int, periods: int, segments: int) -> float:
    """Of the users. With several times as many as are needed the noise hardly shows, and more would only take time."""
    enough = max(
        _TIMES_THE_NEEDED * members_needed(rho, categories=categories, periods=periods),
        _FEWEST_SAMPLED * (1 + segments / 4),
    )
    return enough / max(eligible_users, enough)
