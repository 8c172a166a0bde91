"""Rounds the audits' figures for publishing, so that comparing two releases shows no single control user."""

from typing import Any

_STEPS = (0.01, 0.02, 0.05, 0.1)
_FINE_STEPS = (0.001, 0.002, 0.005, *_STEPS)  # a category's share, or a closeness, is often around a percent
_USERS_PER_STEP = 2  # a step of a figure between 0 and 1 covers at least so many users
_NOT_ABOUT_USERS = ("synthetic_mean", "bound", "catch_bound", "more_noise")
_WIDER_THAN_1 = {"real_mean": 10}  # figures with a wider range get steps that are so many times as large


def published(audit: dict[str, Any], control_users: int) -> dict[str, Any]:
    def rounded(name: str, value: Any, steps: tuple[float, ...]) -> Any:
        if name in _NOT_ABOUT_USERS:
            return value
        if isinstance(value, dict):
            is_small = name.endswith("charts") or "real_value" in value
            return {key: rounded(key, part, _FINE_STEPS if is_small else steps) for key, part in value.items()}
        if isinstance(value, list):
            return [rounded(name, element, steps) for element in value]
        if not isinstance(value, float):
            return value
        step = _finest_step(steps, control_users) * _WIDER_THAN_1.get(name, 1)
        return round(round(value / step) * step, 3)

    return rounded("", audit, _STEPS)


def _finest_step(steps: tuple[float, ...], control_users: int) -> float:
    for step in steps:
        if step * control_users >= _USERS_PER_STEP:
            return step
    return steps[-1]
