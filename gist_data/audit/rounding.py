"""Rounds the audits' figures for publishing, so that comparing two releases shows no single control user."""

from typing import Any

_STEPS = (0.01, 0.02, 0.05, 0.1)
_USERS_A_STEP = 2  # at the least, for a figure between 0 and 1
_FROM_HISTORIES_ALONE = ("synthetic_mean", "bound")
_WIDER_THAN_1 = {"real_mean": 10}


def published(audit: dict[str, Any], control_users: int) -> dict[str, Any]:
    step = next((step for step in _STEPS if step * control_users >= _USERS_A_STEP), _STEPS[-1])

    def rounded(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rounded(key, own) for key, own in value.items()}
        if isinstance(value, list):
            return [rounded(name, own) for own in value]
        if not isinstance(value, float) or name in _FROM_HISTORIES_ALONE:
            return value
        own_step = step * _WIDER_THAN_1.get(name, 1)
        return round(round(value / own_step) * own_step, 2)

    return rounded("", audit)
