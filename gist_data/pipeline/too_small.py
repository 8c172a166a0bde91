"""The refusal of a log in which too few items stand clear of the noise, with the number of users that would do."""

import numpy as np

from gist_data.errors import GistError
from gist_data.pipeline.build import Build
from gist_data.synthesis.viewers import UNIT, item_totals
from gist_data.synthesis.weights import threshold_of
from gist_data.synthesis.windows import periods, too_few_users

_ITEMS_FOR_A_RELEASE, _MARGIN = 30, 1.5


def too_few_items(build: Build, cause: str, more_noise: float = 1) -> GistError:
    """Items' counts grow in step with the users, so the most watched few dozen say how many more are needed."""
    config, members = build.config, build.facts("panels")["member"]
    says = item_totals(build.warehouse, "say", periods(config)) / UNIT
    most_watched = np.sort(says.max(axis=0)[says.any(axis=0)])[-_ITEMS_FOR_A_RELEASE:]
    threshold = threshold_of(more_noise * build.facts("noisy_items")["sigma"], says.shape, config.items.min_viewers)
    error = too_few_users(cause, members, members * _MARGIN * max(threshold / most_watched[0], 1), config)
    public = " If anyone may see your whole catalogue, set items.min_viewers = 0." if config.items.min_viewers else ""
    return GistError(f"{error}{public}")
