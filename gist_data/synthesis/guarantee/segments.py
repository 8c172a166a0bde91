"""How many members there are, in all and in each listed segment. Only these noisy sizes decide which are named."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gist_data.config import Config
from gist_data.synthesis.guarantee.noise import Noise
from gist_data.synthesis.segments import COHORTS_A_SEGMENT
from gist_data.synthesis.statistics import OTHER

_SIGMAS_TO_BE_NAMED = 5  # so that a segment with nobody in it is as good as never named
_SIGMAS_TO_FILL_OTHER = 2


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
    if not (config.users and config.users.segments):
        members = max(noise.sum(everyone, share)[0], 1)
        return NoisySegments(members, [None], np.array([members]), np.zeros(len(segments), dtype=int))
    listed = sorted({name.strip() for name in config.users.segments if name.strip().casefold() != OTHER})
    position = pd.Index(listed).get_indexer(segments) % (len(listed) + 1)
    rows = sparse.hstack([everyone, sparse.eye_array(len(listed) + 1, format="csr")[position]]) / np.sqrt(2)
    members, *counts = noise.sum(rows, share) * np.sqrt(2)
    sizes, sigma, min_users = np.array(counts), noise.sigma(share) * np.sqrt(2), config.cohorts.min_users
    is_named = sizes >= max(smallest, COHORTS_A_SEGMENT * min_users, _SIGMAS_TO_BE_NAMED * sigma)
    is_named[-1] = False
    others = sizes[~is_named].sum()
    is_filled = others >= min_users + _SIGMAS_TO_FILL_OTHER * sigma * np.sqrt(np.count_nonzero(~is_named))
    sizes = np.where(is_named, sizes, 0)
    sizes[-1] = max(others, 1) if is_filled or not is_named.any() else 0
    return NoisySegments(max(members, 1), [*listed, OTHER], sizes, np.where(is_named[position], position, len(listed)))
