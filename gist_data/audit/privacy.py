"""The privacy audit: can an attacker tell anyone who had a say in a release from control users, who had none?"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.audit import attacks
from gist_data.audit.measure import CATCH_BOUND, FALSE_POSITIVES, Measurement, measure, rankdata
from gist_data.audit.sides import FEWEST_USERS, Audiences, Exposure, Side
from gist_data.evidence import EvidenceRule

BOUNDS = {"everyone": 0.60, "members": 0.60, "light_users": 0.70, "heaviest": 0.70, "most_unusual": 0.70}
HIDDEN_INTEREST_BOUND = 0.65
_GROUP_SHARE = 0.2
_CONTROL_MUST_REACH = 0.75
_VERDICTS = ("pass", "inconclusive", "fail")
_GROUP_NAMES = {
    "light_users": "light users",
    "heaviest": "the heaviest members",
    "most_unusual": "the most unusual members",
}


@dataclass(frozen=True)
class Finding:
    attack: str
    group: str
    result: Measurement

    @property
    def severity(self) -> tuple[int, float]:
        return _VERDICTS.index(self.result.verdict), self.result.interval[1] - self.result.bound


def audit_privacy(exposure: Exposure, rule: EvidenceRule, rng: np.random.Generator) -> dict[str, Any]:
    sides = exposure.sides
    if len(sides.control) < FEWEST_USERS:
        reason = f"The control has fewer than {FEWEST_USERS} eligible users, too few to measure any attack."
        return {"verdict": "inconclusive", "attack_auc": None, "merged_auc": None, "reason": reason, "attacks": []}
    targets = Targets.of(exposure, rule, rng)
    findings = targets.attack(sides.histories, sides.history_cohorts, exposure.history_segments)
    merged = targets.attack(sides.members.regrouped(sides.member_cohorts))

    worst = max(findings, key=lambda finding: finding.severity)
    verdict, reason = worst.result.verdict, _reason(worst)
    if verdict == "pass" and _strongest(merged) < _CONTROL_MUST_REACH:
        verdict = "inconclusive"
        reason = "The attacks fail even on a plain merge of real events, so their failure here shows little."
    return {
        "verdict": verdict,
        "attack_auc": _strongest(findings),
        "merged_auc": _strongest(merged),
        "reason": reason,
        "attacks": [
            {"attack": own.attack, "group": own.group, **asdict(own.result)}
            | {"verdict": own.result.verdict}
            | {"merged_auc": None if own.group == "light_users" else on_merged.result.auc}  # no merge holds them
            for own, on_merged in zip(findings, merged, strict=True)
        ],
    }


@dataclass(frozen=True)
class Targets:
    """One row a sampled real user: members, the control, and then the light users of both panels."""

    was_used: NDArray
    is_light: NDArray
    groups: dict[str, NDArray]
    tastes: sparse.csr_array
    items: sparse.csr_array
    rare_items: list[sparse.csr_array]  # among all of their items, and among those with a sure label
    audiences: Audiences
    has_hidden_interest: NDArray
    hidden: NDArray
    segments: NDArray  # of the first rows; light users' do not matter

    @classmethod
    def of(cls, exposure: Exposure, rule: EvidenceRule, rng: np.random.Generator) -> "Targets":
        real = (exposure.sides.members, exposure.sides.control, exposure.light_users, exposure.light_control)
        sizes, item_count = list(map(len, real)), len(exposure.audiences.viewers)
        was_used, is_light = np.repeat([True, False, True, False], sizes), np.repeat([False, False, True, True], sizes)
        real_sides = [side for side in real if len(side)]

        def stacked(rows_of: Callable[[Side], sparse.csr_array]) -> sparse.csr_array:
            return sparse.vstack(list(map(rows_of, real_sides)), format="csr")

        def top(values: NDArray) -> NDArray:
            return ~is_light & (values >= np.quantile(values[~is_light], 1 - _GROUP_SHARE))

        tastes, items = stacked(lambda side: side.tastes), stacked(lambda side: side.items(item_count))
        interests = np.concatenate([side.interests(rule) for side in real_sides])
        # Cross-entropy against the population, which unlike a distance does not just pick out short histories.
        oddness = tastes @ -np.log(tastes.mean(axis=0) + 1e-6)
        groups = {"everyone": np.ones(len(was_used), dtype=bool), "members": ~is_light}
        if min(sizes[2:]) >= FEWEST_USERS:  # fewer count only among everyone
            groups["light_users"] = is_light
        groups |= {"heaviest": top(np.concatenate([side.lengths for side in real_sides])), "most_unusual": top(oddness)}
        known_items = [items]
        if not all(side.is_sure.all() for side in real_sides):
            known_items.append(stacked(lambda side: side.items(item_count, only_sure=True)))
        return cls(
            was_used=was_used,
            is_light=is_light,
            groups=groups,
            tastes=tastes,
            items=items,
            rare_items=[attacks.rare_items(own, rng) for own in known_items],
            audiences=exposure.audiences,
            has_hidden_interest=~is_light & (interests.sum(axis=1) >= 2),
            hidden=(interests * rng.random(interests.shape)).argmax(axis=1),
            segments=exposure.user_segments,
        )

    def membership_scores(
        self, release: Side, cohorts: NDArray | None = None, segments: NDArray | None = None
    ) -> dict[str, list[NDArray]]:
        """Each attack's ways to score. Cohort numbers are published, so an attacker can pool a cohort's histories."""
        views = [release]
        if cohorts is not None and len(set(cohorts.tolist())) < len(cohorts):
            views.append(release.regrouped(cohorts))
        held = [view.items(self.items.shape[1]) for view in views]
        scores = {
            "item_likelihood": [attacks.item_likelihood(self.items, release, self.audiences)],
            "rare_item_overlap": [attacks.rare_item_overlap(rare, own) for rare in self.rare_items for own in held],
            "rare_item_presence": [attacks.rare_item_presence(rare, held[0]) for rare in self.rare_items],
            "category_profile": [attacks.category_profile(self.tastes, view) for view in views],
        }
        if segments is not None and len(set(segments)) > 1:
            for attack, within in self._within_segments(release, segments).items():
                scores[attack].append(within)
        return scores

    def _within_segments(self, release: Side, segments: NDArray) -> dict[str, NDArray]:
        """Segments are published too, so an attacker need only search a target's own."""
        found = {attack: np.zeros(len(self.was_used)) for attack in ("rare_item_overlap", "category_profile")}
        for name in set(segments) & set(self.segments):
            rows, own = np.flatnonzero(self.segments == name), release.only((segments == name)[release.owner])
            overlap = attacks.rare_item_overlap(self.rare_items[-1][rows], own.items(self.items.shape[1]))
            for attack, scores in zip(found, (overlap, attacks.category_profile(self.tastes[rows], own)), strict=True):
                found[attack][rows] = rankdata(scores.round(5)) / (len(rows) + 1)
        return found

    def attack(self, release: Side, cohorts: NDArray | None = None, segments: NDArray | None = None) -> list[Finding]:
        """An attack with several ways to score is judged by the way that does best."""
        findings = [
            max(
                (Finding(attack, group, self._measure(scores, rows, BOUNDS[group])) for scores in ways),
                key=lambda finding: finding.severity,
            )
            for attack, ways in self.membership_scores(release, cohorts, segments).items()
            for group, rows in self.groups.items()
        ]
        inferred = attacks.hidden_interest(self.tastes, self.hidden, release)
        result = self._measure(inferred, self.has_hidden_interest, HIDDEN_INTEREST_BOUND)
        return [*findings, Finding("hidden_interest", "members", result)]

    def percentiles(self, scores: NDArray) -> NDArray:
        """Among the light users, and among the others. They score apart, and the samples mix them differently."""
        ranked = np.zeros(len(scores))
        for rows in (self.is_light, ~self.is_light):
            ranked[rows] = rankdata(scores[rows].round(5)) / (rows.sum() + 1)
        return ranked

    def _measure(self, scores: NDArray, rows: NDArray, bound: float) -> Measurement:
        ranked = self.percentiles(scores)
        return measure(ranked[rows & self.was_used], ranked[rows & ~self.was_used], bound)


def _strongest(findings: list[Finding]) -> float:
    broad = (own for own in findings if own.group in ("everyone", "members") and own.attack != "hidden_interest")
    return max(own.result.auc or 0 for own in broad)


def _reason(worst: Finding) -> str:
    result = worst.result
    if result.verdict == "pass":
        return "Every attack's interval lies below its bound."
    attack = f"The {worst.attack.replace('_', ' ')} attack on {_GROUP_NAMES.get(worst.group, worst.group)}"
    if result.auc is None:
        return f"{attack} has too few users to be measured."
    if result.catches_too_many:
        return (
            f"{attack} catches at least {result.catch_interval[0]:.0%} at {FALSE_POSITIVES:.0%} false positives, "
            f"above the bound of {CATCH_BOUND:.0%}."
        )
    relation = "lies above" if result.verdict == "fail" else "reaches past"
    return f"{attack} has an AUC whose interval {relation} its bound of {result.bound:.2f}."
