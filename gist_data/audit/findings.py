"""Holds the attacks' scores against their bounds, group by group."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gist_data.audit.measure import CATCH_BOUND, FALSE_POSITIVES, Measurement, measure
from gist_data.audit.sides import FEWEST_USERS
from gist_data.audit.targets import Scores, Targets

LARGE_GROUP_BOUNDS = 0.57, CATCH_BOUND  # on the AUC, and on the share caught
SMALL_GROUP_BOUNDS = 0.65, 0.08  # few users give wide intervals
_LARGE_GROUP = 0.5  # of the members
_VERDICTS = ("pass", "inconclusive", "fail")
_GROUP_NAMES = {
    "light_users": "light users",
    "heaviest": "the heaviest members",
    "most_unusual": "the most unusual members",
}


@dataclass(frozen=True)
class Trial:
    """One release, attacked. Its arrays have an entry for each target."""

    was_used: NDArray
    scores: Scores


@dataclass(frozen=True)
class Finding:
    attack: str
    group: str
    result: Measurement

    @property
    def severity(self) -> tuple[int, float]:
        return _VERDICTS.index(self.result.verdict), self.result.interval[1] - self.result.bound

    @property
    def row(self) -> dict[str, Any]:
        return {"attack": self.attack, "group": self.group, **asdict(self.result), "verdict": self.result.verdict}

    @property
    def in_words(self) -> str:
        result = self.result
        attack = f"The {self.attack.replace('_', ' ')} attack on {_GROUP_NAMES.get(self.group, self.group)}"
        if result.auc is None:
            return f"{attack} has too few users to be measured."
        if result.catches_too_many:
            return f"{attack} catches more than {CATCH_BOUND:.0%} of them at {FALSE_POSITIVES:.0%} false positives."
        if result.interval[1] < result.bound:
            return f"{attack} may catch more than {result.catch_bound:.0%} at {FALSE_POSITIVES:.0%} false positives."
        relation = "lies above" if result.verdict == "fail" else "reaches past"
        return f"{attack} has an AUC whose interval {relation} its bound of {result.bound:.2f}."


def findings_of(
    targets: Targets, trials: Sequence[Trial], *, confidence: float = 0.95, lowest_bound: float = 0
) -> list[Finding]:
    """From the trials' scores, pooled. An attack with several ways to score is judged by the way that does best."""
    was_used = np.array([trial.was_used for trial in trials])
    found: dict[tuple[str, str], Finding] = {}
    for name in trials[0].scores:
        attack, scores = name.partition("/")[0], np.array([trial.scores[name] for trial in trials])
        groups = {"members": targets.has_hidden_interest} if attack == "hidden_interest" else targets.groups
        for group, rows in groups.items():
            share = rows.sum() / targets.groups["members"].sum()
            if group != "everyone" and (share < 0.1 or rows.sum() < FEWEST_USERS):
                continue  # so few count only among everyone
            bound, catch_bound = LARGE_GROUP_BOUNDS if share >= _LARGE_GROUP else SMALL_GROUP_BOUNDS
            used, unused = scores[was_used & rows], scores[~was_used & rows]
            result = measure(used, unused, max(bound, lowest_bound), catch_bound, confidence=confidence)
            finding = Finding(attack, group, result)
            found[attack, group] = worst_of([found.get((attack, group), finding), finding])
    return list(found.values())


def worst_of(findings: Sequence[Finding]) -> Finding:
    return max(findings, key=lambda finding: finding.severity)


def strongest_auc(findings: Sequence[Finding]) -> float | None:
    """Of the attacks on membership, among everyone and among members."""
    broad = (own for own in findings if own.group in ("everyone", "members") and own.attack != "hidden_interest")
    return max((own.result.auc for own in broad if own.result.auc is not None), default=None)
