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
_SIGMAS_ABOVE_A_COHORT = 5  # so that a segment with too few members for one cohort is as good as never named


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
    position = pd.Index(listed).get_indexer(segments) % (len(listed) + 1)
    rows = sparse.hstack([everyone, sparse.eye_array(len(listed) + 1, format="csr")[position]]) / np.sqrt(2)
    members, *counts = noise.sum(rows, share) * np.sqrt(2)
    sizes, sigma, min_users = np.array(counts), noise.sigma(share) * np.sqrt(2), config.cohorts.min_users
    is_named = sizes >= max(smallest, COHORTS_A_SEGMENT * min_users, min_users + _SIGMAS_ABOVE_A_COHORT * sigma)
    is_named[-1] = False
    if is_named.sum() > MAX_SEGMENTS:
        raise GistError(
            f"There are {is_named.sum():,} segments, past the limit of {MAX_SEGMENTS}. List some in users.segments."
        )
    others = members - sizes[is_named].sum() if is_named.sum() < len(sizes) / 2 else sizes[~is_named].sum()
    doubt = sigma * np.sqrt(min(is_named.sum() + 1, np.count_nonzero(~is_named)))
    is_filled = others >= min_users + _SIGMAS_ABOVE_A_COHORT * doubt
    sizes = np.where(is_named, sizes, 0)
    sizes[-1] = max(others, 1) if is_filled or not is_named.any() else 0
    return NoisySegments(max(members, 1), [*listed, OTHER], sizes, np.where(is_named[position], position, len(listed)))
