"""With whom a release may be shared, and why, in plain words. The report and the card open with it."""

import math
from dataclasses import dataclass
from typing import Any

_STRONG_UP_TO, _WEAK_ABOVE = 1, 8  # ε


@dataclass(frozen=True)
class Sharing:
    tone: str  # the style of a verdict
    audience: str
    reason: str


def sharing_of(privacy: dict[str, Any]) -> Sharing:
    """`privacy` is that part of the published audit."""
    texts = "item texts, which are real"
    if "epsilon" not in privacy:
        return Sharing(
            "pass",
            f"You may share this release with colleagues and partners who may see its {texts}. To publish it "
            "to everyone, build it under privacy.epsilon.",
            f"The best of our attacks tells a user from an outsider at AUC {privacy['attack_auc']:.2f}, where a guess "
            "gives 0.50, and none singles out more than a few in a hundred. That is measured, and no proof against "
            "other attacks.",
        )
    epsilon, total = privacy["epsilon"], privacy["total_epsilon"]
    reason = f"It has differential privacy at ε = {epsilon:g}. {strength_of(epsilon)}"
    if total > epsilon:
        reason += f" With the project's other fits it is ε = {total:g}. {strength_of(total)}"
    if total > _WEAK_ABOVE:
        return Sharing(
            "fail" if epsilon > _WEAK_ABOVE else "warn",
            "Share this release only with people who may see the log itself."
            if epsilon > _WEAK_ABOVE
            else "Share this release only with people who hold none of the project's others, or who may see the log.",
            reason,
        )
    if privacy["shares_users_with"]:
        reason += f" That does not cover {', '.join(privacy['shares_users_with'])}, built with no guarantee."
    return Sharing(tone_of(total), f"You may share this release with anyone who may see its {texts}.", reason)


def tone_of(epsilon: float) -> str:
    return "fail" if epsilon > _WEAK_ABOVE else "pass"


def strength_of(epsilon: float) -> str:
    """The worst case: an attacker who knows everyone else's events."""
    belief = 1 / (1 + math.exp(-epsilon))
    sure = f"{belief:.0%} sure" if belief < 0.995 else "all but certain"
    word = "strong" if epsilon <= _STRONG_UP_TO else "moderate" if epsilon <= _WEAK_ABOVE else "too weak to rely on"
    return f"That is {word}: at worst, someone who gave even odds that a person was in the log could become {sure}."
