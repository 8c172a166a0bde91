"""Where a log really ends. Wrong clocks put some users' events years ahead."""

import numpy as np
from numpy.typing import NDArray

_FEWEST_USERS = 10
_OF_A_USUAL_DAY, _OF_A_USUAL_WINDOW = 0.2, 0.5


def last_busy_day(users_by_day: dict[int, int], window_days: int) -> int:
    """The last day that, like the window which it ends, is not far quieter than the one that a usual event lies in."""
    if not users_by_day:
        return 0
    days, users = np.array(sorted(users_by_day.items())).T

    def usual(values: NDArray) -> float:
        return float(np.quantile(values, 0.5, weights=users, method="inverted_cdf"))

    so_far = np.cumsum([0, *np.minimum(users, usual(users))])  # so that one crowded day makes no window busy
    in_window = so_far[1:] - so_far[np.searchsorted(days, days - window_days, "right")]
    is_busy = (users >= _OF_A_USUAL_DAY * usual(users)) & (in_window >= _OF_A_USUAL_WINDOW * usual(in_window))
    has_enough = is_busy & (users >= _FEWEST_USERS)
    return int(next(days[own][-1] for own in (has_enough, is_busy, users > 0) if own.any()))
