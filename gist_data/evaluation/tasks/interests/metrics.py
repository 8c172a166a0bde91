"""From verdicts to scores: interest groundedness (IG) and interest specificity (IS)."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from gist_data.evaluation.tasks.interests.outcome import Claim, InterestsOutcome


@dataclass(frozen=True)
class Scores:
    ig_precision: float
    ig_recall: float
    ig_f1: float | None  # this and the next are None where the protocol has none
    specificity: float | None
    score: float

    @classmethod
    def stored_in(cls, outcome: InterestsOutcome) -> "Scores":
        stored = outcome.scores
        return cls(
            stored["ig_precision"], stored["ig_recall"], stored.get("ig_f1"), stored.get("specificity"), stored["score"]
        )


def groundedness(claims: Sequence[Claim]) -> dict[int | str, float]:
    """Returns G_c, the verified share of each claimed category's interests."""
    verdicts = defaultdict(list)
    for claim in claims:
        verdicts[claim.group].append(claim.is_verified)
    return {group: fmean(group_verdicts) for group, group_verdicts in verdicts.items()}


def score(claims: Sequence[Claim], *, oracle_size: int, oracle: Collection[int] | None = None) -> Scores:
    """Precision is ΣG_c / claimed categories, and recall ΣG_c / oracle size; each is 0 where it would divide by 0.

    Given `oracle`, only its categories count for recall (strict). Without it all do, and recall can pass 1 (paper).
    IS is the mean over categories with G_c > 0 of their interests' mean correct / out_of.
    """
    grounded = groundedness(claims)
    precision = fmean(grounded.values()) if grounded else 0.0
    found = sum(share for group, share in grounded.items() if oracle is None or group in oracle)
    recall = found / oracle_size if oracle_size else 0.0
    ratios = defaultdict(list)
    for claim in claims:
        if grounded[claim.group]:
            ratios[claim.group].append(claim.correct / claim.out_of if claim.out_of else 0.0)
    specificity = fmean(map(fmean, ratios.values())) if ratios else 0.0
    f1 = harmonic_mean(precision, recall)
    return Scores(precision, recall, f1, specificity, harmonic_mean(f1, specificity))


def harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0
