"""The privacy audit: can an attacker tell members from control users, who influenced nothing?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata

from gist_data.audit import attacks
from gist_data.audit.sides import FEWEST_USERS, Side, Sides
from gist_data.evidence import EvidenceRule

BOUNDS = {"everyone": 0.60, "heaviest": 0.70, "most_unusual": 0.70}
HIDDEN_INTEREST_BOUND = 0.65
_GROUP_SHARE = 0.2
_CONTROL_MUST_REACH = 0.75
_FALSE_POSITIVES = 0.01
_VERDICTS = ("pass", "inconclusive", "fail")


def audit_privacy(sides: Sides, rule: EvidenceRule, rng: np.random.Generator) -> dict[str, Any]:
    if len(sides.control) < FEWEST_USERS:
        reason = f"The control has fewer than {FEWEST_USERS} eligible users, too few to measure any attack."
        return {"verdict": "inconclusive", "attack_auc": None, "merged_auc": None, "reason": reason, "attacks": []}
    targets = _Targets.of(sides, rule, rng)
    results = targets.attack(sides.histories)
    merged = targets.attack(sides.members.regrouped(sides.member_cohorts))
    for result, on_merged in zip(results, merged, strict=True):
        result["merged_auc"] = on_merged["auc"]

    def strongest(field: str) -> float:
        return max(
            result[field]
            for result in results
            if result["group"] == "everyone" and result["attack"] != "hidden_interest"
        )

    worst = max(
        results, key=lambda result: (_VERDICTS.index(result["verdict"]), result["interval"][1] - result["bound"])
    )
    verdict, reason = worst["verdict"], _reason(worst)
    if verdict == "pass" and strongest("merged_auc") < _CONTROL_MUST_REACH:
        verdict, reason = (
            "inconclusive",
            "The attacks fail even on a plain merge of real events, so their failure here shows little.",
        )
    return {
        "verdict": verdict,
        "attack_auc": strongest("auc"),
        "merged_auc": strongest("merged_auc"),
        "reason": reason,
        "attacks": results,
    }


def worst_of(audits: list[dict[str, Any]]) -> dict[str, Any]:
    """The first window's audit, with the next one's inside it and the worse verdict of the two."""
    first, *later = audits
    if not later:
        return first
    worst = max(audits, key=lambda audit: _VERDICTS.index(audit["verdict"]))
    measured = [audit["attack_auc"] for audit in audits if audit["attack_auc"] is not None]
    reason = worst["reason"] if worst is first else f"In the next window: {worst['reason']}"
    return first | {
        "verdict": worst["verdict"],
        "reason": reason,
        "attack_auc": max(measured, default=None),
        "next_window": later[0],
    }


def measure(members: NDArray, control: NDArray, bound: float) -> dict[str, Any]:
    """AUC with DeLong's 95% interval, and the share of members caught at 1% false positives."""
    if min(len(members), len(control)) < FEWEST_USERS:
        return {"auc": None, "interval": [0.0, 1.0], "catch_rate": None, "bound": bound, "verdict": "inconclusive"}
    ranks = rankdata(np.concatenate([members, control]))
    beaten = (ranks[: len(members)] - rankdata(members)) / len(control)
    beating = (ranks[len(members) :] - rankdata(control)) / len(members)
    auc = float(beaten.mean())
    variance = beaten.var(ddof=1) / len(members) + beating.var(ddof=1) / len(control)
    # DeLong's variance collapses in small samples with many ties, so it gets a floor: half of that under pure chance.
    variance = max(variance, (len(ranks) + 1) / (24 * len(members) * len(control)))
    low, high = np.clip(auc + 1.96 * np.sqrt(variance) * np.array([-1, 1]), 0, 1).tolist()
    return {
        "auc": auc,
        "interval": [low, high],
        "catch_rate": float(np.mean(members > np.quantile(control, 1 - _FALSE_POSITIVES, method="higher"))),
        "bound": bound,
        "verdict": "fail" if low > bound else "pass" if high < bound else "inconclusive",
    }


@dataclass(frozen=True)
class _Targets:
    is_member: NDArray
    groups: dict[str, NDArray]
    tastes: sparse.csr_array
    rare_items: list[sparse.csr_array]  # among all of their items, and among those with a sure label
    has_hidden_interest: NDArray
    hidden: NDArray

    @classmethod
    def of(cls, sides: Sides, rule: EvidenceRule, rng: np.random.Generator) -> "_Targets":
        real = (sides.members, sides.control)
        item_count = 1 + max(int(side.item.max()) for side in (*real, sides.histories))
        tastes = sparse.vstack([side.tastes for side in real], format="csr")
        interests = np.concatenate([side.interests(rule) for side in real])
        lengths = np.concatenate([side.lengths for side in real])
        # Cross-entropy against the population, which unlike a distance does not just pick out short histories.
        oddness = tastes @ -np.log(tastes.mean(axis=0) + 1e-6)

        def top(values: NDArray) -> NDArray:
            return values >= np.quantile(values, 1 - _GROUP_SHARE)

        return cls(
            is_member=np.arange(len(lengths)) < len(sides.members),
            groups={
                "everyone": np.ones(len(lengths), dtype=bool),
                "heaviest": top(lengths),
                "most_unusual": top(oddness),
            },
            tastes=tastes,
            rare_items=[
                attacks.rare_items(
                    sparse.vstack([side.items(item_count, only_sure=only_sure) for side in real], format="csr"), rng
                )
                for only_sure in ([False] if all(side.is_sure.all() for side in real) else [False, True])
            ],
            has_hidden_interest=interests.sum(axis=1) >= 2,
            hidden=(interests * rng.random(interests.shape)).argmax(axis=1),
        )

    def attack(self, release: Side) -> list[dict[str, Any]]:
        """An attack with several ways to score is judged by the way that does best."""
        released_items = release.items(self.rare_items[0].shape[1])
        membership = {
            "rare_item_overlap": [attacks.rare_item_overlap(rare, released_items) for rare in self.rare_items],
            "rare_item_presence": [attacks.rare_item_presence(rare, released_items) for rare in self.rare_items],
            "category_profile": [attacks.category_profile(self.tastes, release)],
        }
        tests = [
            (attack, group, ways, rows, BOUNDS[group])
            for attack, ways in membership.items()
            for group, rows in self.groups.items()
        ]
        inferred = attacks.hidden_interest(self.tastes, self.hidden, release)
        tests.append(("hidden_interest", "everyone", [inferred], self.has_hidden_interest, HIDDEN_INTEREST_BOUND))
        return [
            {"attack": attack, "group": group}
            | max((self._measure(scores, rows, bound) for scores in ways), key=lambda result: result["auc"] or 0)
            for attack, group, ways, rows, bound in tests
        ]

    def _measure(self, scores: NDArray, rows: NDArray, bound: float) -> dict[str, Any]:
        return measure(scores.round(5)[rows & self.is_member], scores.round(5)[rows & ~self.is_member], bound)


def _reason(worst: dict[str, Any]) -> str:
    if worst["verdict"] == "pass":
        return "Every attack's interval lies below its bound."
    users = "everyone" if worst["group"] == "everyone" else f"the {worst['group'].replace('_', ' ')} users"
    attack = f"The {worst['attack'].replace('_', ' ')} attack on {users}"
    if worst["auc"] is None:
        return f"{attack} has too few users to be measured."
    low, high = worst["interval"]
    relation = "lies above" if worst["verdict"] == "fail" else "reaches past"
    auc = f"{worst['auc']:.2f} ({low:.2f} to {high:.2f})"
    return f"{attack} has AUC {auc}, which {relation} its bound of {worst['bound']:.2f}."
