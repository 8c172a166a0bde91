"""How many members there are, in all and in each segment. Only these noisy sizes decide which are named."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.config import MAX_SEGMENTS, Config
from gist_data.errors import GistError
from gist_data.synthesis.measure.noise import Noise
from gist_data.synthesis.model import OTHER

COHORTS_A_SEGMENT = 3
_SIGMAS_ABOVE_A_COHORT = 5  # so that a segment with too few members for one cohort is almost never named


@dataclass(frozen=True)
class NoisySegments:
    members: float
    names: list[str | None]  # the last is OTHER, or None where the config has no segments
    sizes: NDArray  # 0 where a segment has joined the last, or where that is left out
    of_member: NDArray  # positions in `names`. They follow from each member's own row and the noisy sizes.


def measure_segments(
    segments: NDArray, config: Config, noise: Noise, share: float, *, smallest: float
) -> NoisySegments:
    """`smallest` is the size below which the noise would drown a segment's tastes."""
    everyone = np.ones((len(segments), 1))
    if not config.users:
        members = max(noise.sum(everyone, share)[0], 1)
        return NoisySegments(members, [None], np.array([members]), np.zeros(len(segments), dtype=int))
    names = {name.strip() for name in config.users.segments or segments}  # a guarantee needs them listed
    listed = sorted(name for name in names if name and name.casefold() != OTHER)
    other = len(listed)  # the position of OTHER
    position = pd.Index(listed).get_indexer(segments) % (other + 1)  # this sends the -1 of an unlisted name to OTHER
    rows = sparse.hstack([everyone, sparse.eye_array(len(listed) + 1, format="csr")[position]]) / np.sqrt(2)
    members, *counts = noise.sum(rows, share) * np.sqrt(2)
    sizes = np.array(counts)
    sigma = noise.sigma(share) * np.sqrt(2)
    min_users = config.cohorts.min_users
    is_named = sizes >= max(smallest, COHORTS_A_SEGMENT * min_users, min_users + _SIGMAS_ABOVE_A_COHORT * sigma)
    is_named[other] = False
    if is_named.sum() > MAX_SEGMENTS:
        raise GistError(
            f"There are {is_named.sum():,} segments, past the limit of {MAX_SEGMENTS}. List some in users.segments."
        )
    # The size of OTHER is estimated in the way that adds up fewer noisy counts.
    if is_named.sum() < len(sizes) / 2:  # noqa: SIM108
        other_size = members - sizes[is_named].sum()
    else:
        other_size = sizes[~is_named].sum()
    other_sigma = sigma * np.sqrt(min(is_named.sum() + 1, np.count_nonzero(~is_named)))
    other_fills_a_cohort = other_size >= min_users + _SIGMAS_ABOVE_A_COHORT * other_sigma
    sizes = np.where(is_named, sizes, 0)
    if other_fills_a_cohort or not is_named.any():
        sizes[other] = max(other_size, 1)
    return NoisySegments(max(members, 1), [*listed, OTHER], sizes, np.where(is_named[position], position, other))
