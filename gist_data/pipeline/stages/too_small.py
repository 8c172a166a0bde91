"""The refusal of a log in which too few items stand clear of the noise, with the number of users that would do."""

import numpy as np

from gist_data.errors import GistError
from gist_data.pipeline.stage import StageInputs
from gist_data.synthesis.viewers import UNIT, item_totals
from gist_data.synthesis.weights import threshold_of
from gist_data.synthesis.windows import periods, too_few_users

_ITEMS_FOR_A_RELEASE = 30
_MARGIN = 1.5


def too_few_items(inputs: StageInputs, cause: str, more_noise: float = 1) -> GistError:
    """Makes the error, with an estimate of the users that would do.

    Items' counts grow in step with the users, so the few dozen most watched say how many more are needed.
    """
    config, members = inputs.config, inputs.summaries["panels"]["member"]
    clipped_views = item_totals(inputs.warehouse, "clipped_views", periods(config)) / UNIT
    most_watched = np.sort(clipped_views.max(axis=0)[clipped_views.any(axis=0)])[-_ITEMS_FOR_A_RELEASE:]
    threshold = threshold_of(
        more_noise * inputs.summaries["noisy_items"]["sigma"], clipped_views.shape, config.items.min_viewers
    )
    needed = members * _MARGIN * max(threshold / most_watched[0], 1)
    error = too_few_users(cause, members, needed, config)
    public = " If anyone may see your whole catalogue, set items.min_viewers = 0." if config.items.min_viewers else ""
    return GistError(f"{error}{public}")
