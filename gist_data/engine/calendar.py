"""Where a log really ends. Wrong clocks put some users' events years ahead."""

import numpy as np
from numpy.typing import NDArray

_FEWEST_USERS = 10
_SHARE_OF_A_USUAL_DAY = 0.2
_SHARE_OF_A_USUAL_WINDOW = 0.5


def last_busy_day(users_by_day: dict[int, int], window_days: int) -> int:
    """Returns the last day that is not far quieter than usual, and that ends a window which is not either.

    "Usual" is the median with each day weighted by its users, so that many stray days cannot lower it.
    """
    if not users_by_day:
        return 0
    days, users = np.array(sorted(users_by_day.items())).T

    def usual(values: NDArray) -> float:
        return float(np.quantile(values, 0.5, weights=users, method="inverted_cdf"))

    # Days are capped at the usual level, so that one crowded day makes no window busy.
    cumulative = np.cumsum([0, *np.minimum(users, usual(users))])
    in_window = cumulative[1:] - cumulative[np.searchsorted(days, days - window_days, "right")]
    is_busy = users >= _SHARE_OF_A_USUAL_DAY * usual(users)
    is_busy &= in_window >= _SHARE_OF_A_USUAL_WINDOW * usual(in_window)
    has_enough = is_busy & (users >= _FEWEST_USERS)
    if has_enough.any():
        return int(days[has_enough][-1])
    if is_busy.any():
        return int(days[is_busy][-1])
    return int(days[users > 0][-1])
