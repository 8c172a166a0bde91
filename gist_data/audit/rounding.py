"""Rounds the audits' figures for publishing, so that comparing two releases shows no single control user."""

from typing import Any

_STEPS = (0.01, 0.02, 0.05, 0.1)
_CHART_STEPS = (0.001, 0.002, 0.005, *_STEPS)  # a category's share is often under a percent
_USERS_A_STEP = 2  # at the least, for a figure between 0 and 1
_NOT_ABOUT_USERS = ("synthetic_mean", "bound", "catch_bound", "more_noise")
_WIDER_THAN_1 = {"real_mean": 10}


def published(audit: dict[str, Any], control_users: int) -> dict[str, Any]:
    def rounded(name: str, value: Any, steps: tuple[float, ...]) -> Any:
        if name in _NOT_ABOUT_USERS:
            return value
        if isinstance(value, dict):
            return {key: rounded(key, own, _CHART_STEPS if key == "charts" else steps) for key, own in value.items()}
        if isinstance(value, list):
            return [rounded(name, own, steps) for own in value]
        if not isinstance(value, float):
            return value
        step = next((own for own in steps if own * control_users >= _USERS_A_STEP), steps[-1])
        step *= _WIDER_THAN_1.get(name, 1)
        return round(round(value / step) * step, 3)

    return rounded("", audit, _STEPS)
