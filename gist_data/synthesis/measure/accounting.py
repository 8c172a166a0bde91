"""Converts between ε and the ρ of zero-concentrated differential privacy, which adds up, by OpenDP's accounting."""

import functools
import math
from typing import Any

# It was measured that 1,400 members suffice for 40 categories at ε = 4, which is ρ = 0.311. See docs/guarantee.md.
_REFERENCE_RHO = 0.311
_REFERENCE_MEMBERS = 1_400
_REFERENCE_CATEGORIES = 40
_GROWTH_EXPONENT = 0.8  # the members needed grow with this power of the number of cells
_FEWEST_SAMPLED = 20_000
_TIMES_THE_NEEDED = 8
_EPSILONS_OFFERED = (0.5, 1, 2, 4, 8)
_BISECTION_STEPS = 32


def gaussian(scale: float) -> Any:
    """Returns OpenDP's discrete Gaussian mechanism on a vector of integers. It takes no seed."""
    from opendp import domains, measurements, metrics, mod  # its prelude takes seconds to import

    mod.enable_features("contrib")
    vectors = domains.vector_domain(domains.atom_domain(T="i64"))
    return measurements.make_gaussian(vectors, metrics.l2_distance(T=float), scale)


def epsilon_of(rho: float, delta: float) -> float:
    from opendp.combinators import make_fix_delta, make_zCDP_to_approxDP

    if not rho:
        return 0.0
    measurement = make_fix_delta(make_zCDP_to_approxDP(gaussian(sigma_of(rho))), delta)
    epsilon, _ = measurement.map(1.0)
    return epsilon


@functools.cache
def rho_of(epsilon: float, delta: float) -> float:
    """Finds the largest ρ that stays within ε, by bisection."""
    low, high = 0.0, epsilon
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        if epsilon_of(middle, delta) <= epsilon:
            low = middle
        else:
            high = middle
    return low


def sigma_of(rho: float) -> float:
    """Returns the noise that spends ρ on a sum to which one user adds a vector of length 1."""
    return 1 / math.sqrt(2 * rho)


def members_needed(rho: float, *, categories: int, periods: int) -> int:
    """Returns how many members keep interests and the category mix about as faithful as a real sample's."""
    relative_cells = periods * max(categories, _REFERENCE_CATEGORIES / 2) / _REFERENCE_CATEGORIES
    return round(_REFERENCE_MEMBERS * math.sqrt(_REFERENCE_RHO / rho) * relative_cells**_GROWTH_EXPONENT)


def affordable_epsilon(members: int, delta: float, *, categories: int | None, periods: int) -> float | None:
    """Returns the lowest round ε for which there are enough members, or None if there is none."""
    categories = categories or _REFERENCE_CATEGORIES
    for epsilon in _EPSILONS_OFFERED:
        if members >= members_needed(rho_of(epsilon, delta), categories=categories, periods=periods):
            return epsilon
    return None


def share_that_suffices(eligible_users: float, rho: float, *, categories: int, periods: int, segments: int) -> float:
    """Returns the share of users to sample. Past several times the members needed, more would only take time."""
    enough = max(
        _TIMES_THE_NEEDED * members_needed(rho, categories=categories, periods=periods),
        _FEWEST_SAMPLED * (1 + segments / 4),
    )
    return enough / max(eligible_users, enough)
