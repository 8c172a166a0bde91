"""Fits everything that histories are drawn from, to the members' profiles and sampled events."""

import datetime
from dataclasses import astuple

import numpy as np
from numpy.typing import NDArray

from gist_data.config import Config
from gist_data.engine.warehouse import Warehouse, statement
from gist_data.storage.files import digest
from gist_data.synthesis.fit.profiles import Profiles, member_profiles
from gist_data.synthesis.fit.rhythm import fit_lengths, fit_rhythm
from gist_data.synthesis.fit.tastes import fit_tastes, shared_in_cohort
from gist_data.synthesis.pools import setting_of
from gist_data.synthesis.statistics import LIKED, Fit, WindowFit
from gist_data.synthesis.windows import periods


def fit_population(warehouse: Warehouse, config: Config, start: datetime.date | None, seed: str) -> Fit:
    cohort_of_user = warehouse.arrow("select cohort from cohorts order by user_key")["cohort"].to_numpy()
    profiles = [member_profiles(warehouse, period) for period in range(periods(config))]

    def fit_window(period: int) -> WindowFit:
        rhythm = None
        if config.events.time:
            rhythm = fit_rhythm(warehouse.frame(statement("synthesis/member_times"), period=period), config.window.days)
        return WindowFit(
            setting=setting_of(warehouse, config, start, period),
            tastes=fit_tastes(profiles[period], cohort_of_user, min_users=config.cohorts.min_users),
            lengths=fit_lengths(profiles[period].lengths, cohort_of_user),
            rhythm=rhythm,
            repeat_share=warehouse.value(statement("synthesis/repeat_share"), period=period),
        )

    windows = list(map(fit_window, range(len(profiles))))
    pools = [own.setting.pool.item_keys.tolist() for own in windows]
    rhythms = [own.rhythm and [column.tolist() for column in astuple(own.rhythm)] for own in windows]
    segments = warehouse.rows(
        "select min(segment) from cohorts join participants using (user_key) group by cohort order by cohort"
    )
    shaping = [members.digest() for members in profiles], cohort_of_user.tolist(), segments, pools, rhythms
    return Fit(
        # With all that shapes the histories in the seed, any change redraws them all and points at nobody.
        seed=digest(seed, shaping, config.cohorts.model_dump()),
        segments=[segment for (segment,) in segments],
        windows=windows,
        persistence=_persistence(profiles[0], profiles[1], cohort_of_user) if config.window.next else 1.0,
    )


def _persistence(before: Profiles, after: Profiles, cohort_of_user: NDArray) -> float:
    def user_categories(members: Profiles) -> NDArray:
        return members.user.astype(np.int64) * len(members.category_ids) + members.category

    own_likes = user_categories(before)[(before.roles == LIKED) & ~shared_in_cohort(before, cohort_of_user)]
    return float(np.isin(own_likes, user_categories(after)[after.roles == LIKED]).mean()) if len(own_likes) else 1.0
